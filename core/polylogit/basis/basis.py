"""A model's terms as data: its features, the transforms of them, and the products of those."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from polylogit.arrays import Floats
from polylogit.basis.encoder import Encoder, FeatureRows
from polylogit.basis.terms import Terms
from polylogit.expression import Expression
from polylogit.features.feature import Feature
from polylogit.table.values import Values
from polylogit.transforms.transform import Transform


@dataclass(frozen=True, eq=False)
class Basis:
    """With `scales_terms`, θ multiplies standardised terms. They are centred only beside an `intercept`."""

    features: tuple[Feature, ...]
    inputs: tuple[Transform, ...]
    terms: Terms
    intercept: bool = True
    scales_terms: bool = True

    @cached_property
    def n_terms(self) -> int:
        return self.terms.count

    @cached_property
    def rows(self) -> FeatureRows:
        return FeatureRows(self.features)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.rows, self.inputs)

    @cached_property
    def is_standardised(self) -> bool:
        """Whether any input is shifted or scaled."""
        return any(each.offset != 0 or each.scale != 1 for each in self.inputs)

    @cached_property
    def reach(self) -> tuple[Floats, Floats]:
        """Bounds of shape (numbers, 1), so distant that they only keep powers from overflowing."""
        share = 10 ** (100 / self.terms.degree)
        low, high = np.array([number.widened(share) for number in self.rows.numbers]).reshape(-1, 2).T
        return low[:, None], high[:, None]

    def encode(self, values: Values) -> Floats:
        """The inputs, of shape (inputs, rows)."""
        return self.encoder.encode(values, np.empty((len(self.inputs), len(values))))

    def expand(self, values: Values, out: Floats | None = None) -> Floats:
        """The unscaled terms, of shape (terms, rows)."""
        out = np.empty((self.n_terms, len(values))) if out is None else out
        count = len(self.inputs)
        if self.terms.products or count > self.terms.polynomial.n_inputs:
            return self.terms.expand(self.encode(values), out)
        self.encoder.encode(values, out[:count])
        return self.terms.polynomial.expand(out)

    def lower_terms(self, values: Values) -> Floats:
        return self.expand(values, np.empty((self.terms.n_lower, len(values))))

    def expression(self, columns: Sequence[Expression]) -> Any:
        """What `expand` gives, from each feature's expression."""
        by_name: dict[str, Any] = dict(zip((feature.name for feature in self.features), columns, strict=True))
        sources: dict[str, Any] = {}
        if numbers := [by_name[number.name] for number in self.rows.numbers]:
            sources["numbers"] = np.concatenate(numbers)
            filled = self.rows.filled(sources["numbers"])
            sources["filled"] = np.minimum(np.maximum(filled, self.reach[0]), self.reach[1])
        if levels := [by_name[category.name] for category in self.rows.categories]:
            sources["levels"] = np.concatenate(levels)
        return self.terms.expression(self.encoder.expression(**sources))

    @cached_property
    def input_names(self) -> list[str]:
        return [each.name(self.features[each.feature]) for each in self.inputs]

    @cached_property
    def term_names(self) -> list[str]:
        """Such as `age^2*sex=male`."""
        names = self.input_names
        return [
            "*".join(names[index] + f"^{power}" * (power > 1) for index, power in Counter(term).items())
            for term in self.terms.factors
        ]

    @cached_property
    def feature_powers(self) -> "scipy.sparse.csr_array[np.float64]":
        """How often each feature (columns) is a factor of each term (rows)."""
        factors = self.terms.factors
        features = [self.inputs[index].feature for term in factors for index in term]
        terms = np.repeat(np.arange(len(factors)), list(map(len, factors)))
        shape = (len(factors), len(self.features))
        return scipy.sparse.csr_array((np.ones(len(features)), (terms, features)), shape=shape)
