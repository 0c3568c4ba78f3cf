"""Which inputs each term multiplies: a dense polynomial, and then a list of products."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from operator import mul
from typing import Any

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.basis.polynomial import Polynomial


@dataclass(frozen=True)
class Terms:
    """The polynomial is of the first inputs. A product is a sorted tuple of one or more of any inputs.

    Arrays have the shape (terms, rows). The lower terms are all but the polynomial's highest degree, which
    scores and gradients leave in factored form.
    """

    polynomial: Polynomial
    products: tuple[tuple[int, ...], ...] = ()

    @cached_property
    def count(self) -> int:
        return self.polynomial.n_terms + len(self.products)

    @cached_property
    def factors(self) -> list[tuple[int, ...]]:
        """The inputs of each term, repeated for powers."""
        return [*self.polynomial.terms, *self.products]

    @cached_property
    def degree(self) -> int:
        return max([self.polynomial.highest_degree, *map(len, self.products)])

    @cached_property
    def n_lower(self) -> int:
        return self.polynomial.n_lower + len(self.products)

    def width(self, n_scores: int) -> int:
        """How many values a row takes up while it is scored."""
        return self.polynomial.width(n_scores) + len(self.products)

    def expand(self, inputs: Floats, out: Floats) -> Floats:
        """Fills `out` with all terms, or with the lower ones if it has only the rows for those."""
        n_inputs, end = self.polynomial.n_inputs, len(out) - len(self.products)
        out[:n_inputs] = inputs[:n_inputs]
        self.polynomial.expand(out[:end])
        for run, (first, *others) in self._runs:
            products = inputs.take(first, axis=0, out=out[end:][run], mode="clip")  # "raise" would buffer
            for other in others:
                products *= inputs[other]
        return out

    def complete(self, lower: Floats, out: Floats) -> Floats:
        """All terms, from the lower ones."""
        built, end = self.polynomial.n_lower, self.polynomial.n_terms
        out[:built], out[end:] = lower[:built], lower[built:]
        self.polynomial.expand(out[:end], built)
        return out

    def multiply(self, by_input: Any) -> Floats:
        """For each term, the product of one number for each of its inputs."""
        return self.expand(np.asarray(by_input, dtype=np.float64)[:, None], np.empty((self.count, 1)))[:, 0]

    def factor(self, weights: Floats) -> tuple[Floats, Floats | None]:
        """Weights of shape (scores, terms), arranged for `evaluate`."""
        end = self.polynomial.n_terms
        lower, top = self.polynomial.factor(weights[:, :end])
        return np.hstack([lower, weights[:, end:]]) if self.products else lower, top

    def evaluate(self, factored: tuple[Floats, Floats | None], lower: Floats) -> Floats:
        """weights @ terms, from the lower terms alone."""
        return self.polynomial.evaluate(factored, lower)

    def correlate(self, residuals: Floats, lower: Floats) -> Floats:
        """residuals @ terms.T, from the lower terms alone."""
        sums = self.polynomial.correlate(residuals, lower)
        if not self.products:
            return sums
        below, products, top = np.split(sums, [self.polynomial.n_lower, self.n_lower], axis=1)
        return np.hstack([below, top, products])

    def expression(self, inputs: Any) -> Any:
        """What `expand` gives, from an expression for the inputs."""
        runs = (np.array(list(alike)).T for _, alike in groupby(self.factors, len))
        return np.concatenate([reduce(mul, (inputs[rows] for rows in run)) for run in runs])

    @cached_property
    def _runs(self) -> list[tuple[slice, Ints]]:
        """Consecutive products of one length, with their inputs as an array of shape (length, products)."""
        runs, start = [], 0
        for _, alike in groupby(self.products, len):
            inputs = np.array(list(alike)).T
            runs.append((slice(start, start := start + inputs.shape[1]), inputs))
        return runs
