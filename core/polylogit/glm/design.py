"""Training rows as scaled terms, in chunks that fit the cache.

A small table is expanded once. A large one keeps its highest degree factored, and past a memory budget
keeps no terms at all, so that memory does not grow with rows × terms.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from polylogit.arrays import Floats, Ints, Precision, chunks
from polylogit.basis.basis import Basis
from polylogit.basis.terms import Terms
from polylogit.glm.scaler import Moments, Scaler
from polylogit.table.blocks import Dataset, InMemory, Sums
from polylogit.table.values import Batch

_KEPT_CELLS = 2**25
_LEAST_RELATIVE_VARIANCE = 1e-4  # below this, E[t²] - E[t]² has lost too many digits


@dataclass(frozen=True, eq=False)
class Expanded:
    """`terms` has the shape (1 + terms, rows) and is scaled."""

    terms: Floats
    labels: Ints
    weights: Floats

    def scores(self, theta: Floats) -> Floats:
        return theta @ self.terms

    def correlate(self, residuals: Floats) -> Floats:
        return residuals @ self.terms.T

    def scaled_terms(self, dtype: Precision) -> Floats:
        return self.terms.astype(dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Factored:
    """`lower` holds the unscaled terms below the highest degree."""

    lower: Floats
    labels: Ints
    weights: Floats
    terms: Terms
    scaler: Scaler

    def scores(self, theta: Floats) -> Floats:
        intercepts, weights = self.scaler.fold(theta)
        factored = self.terms.factor(weights.astype(self.lower.dtype, copy=False))
        return self.terms.evaluate(factored, self.lower) + intercepts[:, None]

    def correlate(self, residuals: Floats) -> Floats:
        sums = self.terms.correlate(residuals.astype(self.lower.dtype, copy=False), self.lower)
        return self.scaler.unfold(residuals.sum(axis=1), sums)

    def scaled_terms(self, dtype: Precision) -> Floats:
        working = dtype if self.scaler.suits_float32 else np.float64
        terms = np.empty((1 + self.terms.count, len(self.labels)), working)
        self.terms.complete(self.lower, terms[1:])
        return self.scaler.apply(terms).astype(dtype, copy=False)


Chunk: TypeAlias = Expanded | Factored


@dataclass(frozen=True, eq=False)
class Design:
    """A batch as a run of factored chunks."""

    batch: Batch
    basis: Basis
    scaler: Scaler
    n_scores: int
    kept: list[Floats] | None = None

    def __iter__(self) -> Iterator[Factored]:
        batch, terms = self.batch, self.basis.terms
        for index, rows in enumerate(chunks(len(batch), terms.width(self.n_scores))):
            lower = self.basis.lower_terms(batch.values.take(rows)) if self.kept is None else self.kept[index]
            yield Factored(lower, batch.labels[rows], batch.weights[rows], terms, self.scaler)


def unscaled_terms(batch: Batch, basis: Basis) -> Floats:
    """Of shape (1 + terms, rows), with the first row left for `Scaler.apply`."""
    terms = np.empty((1 + basis.n_terms, len(batch)))
    basis.expand(batch.values, terms[1:])
    return terms


def moments_of_terms(terms: Floats, weights: Floats, basis: Basis) -> Moments:
    """Of the result of `unscaled_terms`."""
    shares = weights / weights.sum()
    mean = terms[1:] @ shares
    deviations = terms[1:] - mean[:, None]
    deviations *= deviations
    return Moments.of(mean, deviations @ shares, basis)


def designs_of(batches: Dataset[Batch], basis: Basis, n_scores: int) -> tuple[Dataset[Design], Moments]:
    """Unscaled designs, and the moments of their terms."""
    identity = Scaler(np.zeros(basis.n_terms), np.ones(basis.n_terms), 1.0)
    designs = batches.map(partial(Design, basis=basis, scaler=identity, n_scores=n_scores))
    if isinstance(designs, InMemory) and len(designs.block.batch) * basis.terms.n_lower <= _KEPT_CELLS:
        designs = InMemory(replace(designs.block, kept=[chunk.lower for chunk in designs.block]))
    weight, sums, squares = designs.sum(_power_sums)
    mean = sums / weight
    variance = squares / weight - mean**2
    if (variance < _LEAST_RELATIVE_VARIANCE * mean**2).any():
        _, sums, squares = designs.sum(partial(_central_sums, centre=mean))
        mean, variance = mean + sums / weight, squares / weight - (sums / weight) ** 2
    return designs, Moments.of(mean, variance, basis)


def rescaled(design: Design, scaler: Scaler, class_weights: Floats | None) -> Iterable[Chunk]:
    return replace(design, scaler=scaler, batch=design.batch.reweighted(class_weights))


def in_float32(blocks: Dataset[Iterable[Chunk]]) -> Dataset[Iterable[Chunk]] | None:
    """The same rows for passes at about half the cost, if their terms are kept and float32 can hold them."""
    if not (isinstance(blocks, InMemory) and isinstance(design := blocks.block, Design) and design.kept):
        return None
    if not (design.scaler.suits_float32 and 1e-6 < design.batch.weights.max() < 1e6):
        return None
    return InMemory(replace(design, kept=[lower.astype(np.float32) for lower in design.kept]))


def _power_sums(design: Design) -> Sums:
    sums, squares = np.zeros((2, design.basis.n_terms))
    for chunk in design:
        sums += design.basis.terms.correlate(chunk.weights[None], chunk.lower)[0]
        squares += design.basis.terms.correlate(chunk.weights[None], chunk.lower**2)[0]
    return Sums([design.batch.weights.sum(), sums, squares])


def _central_sums(design: Design, centre: Floats) -> Sums:
    sums, squares = np.zeros((2, design.basis.n_terms))
    for chunk in design:
        deviations = chunk.scaled_terms(np.float64)[1:] - centre[:, None]
        sums += deviations @ chunk.weights
        squares += deviations**2 @ chunk.weights
    return Sums([design.batch.weights.sum(), sums, squares])
