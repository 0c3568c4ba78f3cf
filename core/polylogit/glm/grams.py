"""Gram matrices of the terms, Σᵢ weightᵢ · termsᵢ termsᵢᵀ, under many sets of weights at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Floats, Ints, Precision, chunks
from polylogit.glm.coding import Coding, Slots
from polylogit.glm.design import Chunk, Coded

_NEGLIGIBLE_WEIGHT = 1e-24  # smaller ones would make subnormal float32 products, which are very slow


@dataclass(eq=False)
class Grams:
    """Sums over rows, for each of n sets of weights, among d dense terms and the slots of coded categories.

    The first `n_paired` categories are paired with all others. Two later ones are not, which would cost
    memory for each pair of their levels.
    """

    dense: Floats  # (n, d, d)
    crossed: Floats  # (slots, d, n)
    paired: Floats  # (slots, paired slots, n)
    totals: Floats  # (slots, n)
    n_paired: int

    @classmethod
    def zeros(cls, n: int, size: int, coding: Coding | None, n_paired: int) -> "Grams":
        d, slots, paired = (
            (len(coding.dense_places), coding.starts[-1], coding.starts[n_paired]) if coding else (size, 0, 0)
        )
        shapes = (n, d, d), (slots, d, n), (slots, paired, n), (slots, n)
        dense, crossed, pairs, totals = map(np.zeros, shapes)
        return cls(dense, crossed, pairs, totals, n_paired)

    def __add__(self, other: "Grams") -> "Grams":
        self.dense += other.dense
        self.crossed += other.crossed
        self.paired += other.paired
        self.totals += other.totals
        return self

    def add(
        self,
        chunk: Chunk,
        scores: Floats,
        weigh: Callable[[Floats], Floats],
        unit: float,
        precision: Precision,
    ) -> None:
        """`weigh` takes scores to n factors on each row's weight. `unit` brings the weights to about 1."""
        if isinstance(chunk, Coded):
            terms, weights = chunk.dense.scaled_terms(precision), weigh(scores) * (chunk.weights * unit)
            self._add_dense(terms, weights)
            self._add_levels(chunk.slots, terms, np.ascontiguousarray(weights.T))
            return
        terms = chunk.scaled_terms(precision)
        for rows in chunks(len(chunk.labels), max(len(self.dense), 32)):
            self._add_dense(terms[:, rows], weigh(scores[:, rows]) * (chunk.weights[rows] * unit))

    def columns(self, coding: Coding | None) -> Floats:
        """Of shape (n, size, places): the matrices' columns at `paired_places`."""
        if coding is None:
            return self.dense
        (slots, n_paired, n), dense = self.paired.shape, coding.dense_places
        places = paired_places(coding, self.n_paired)
        own = np.searchsorted(places, dense)
        gather = coding.gather[places][:, :n_paired]
        by_place = gather @ self.paired.transpose(1, 0, 2).reshape(n_paired, slots * n)
        by_slot: Floats = by_place.reshape(len(places), slots, n).transpose(1, 0, 2).copy()
        by_slot[:, own] = self.crossed
        columns = np.asarray(coding.gather @ by_slot.reshape(slots, -1)).reshape(-1, len(places), n)
        columns[dense] = columns[np.ix_(places, own)].transpose(1, 0, 2)
        columns[np.ix_(dense, own)] = self.dense.transpose(1, 2, 0)
        return np.ascontiguousarray(columns.transpose(2, 0, 1))

    def level_diagonal(self, coding: Coding) -> Floats:
        """Of shape (n, size): the matrices' diagonals, with 0 for the dense terms."""
        return np.asarray(coding.gather.power(2) @ self.totals).T

    def _add_dense(self, terms: Floats, weights: Floats) -> None:
        size, n_rows = terms.shape
        if terms.dtype == np.float32:
            weights = np.where(weights > _NEGLIGIBLE_WEIGHT, weights, 0).astype(np.float32)
        if len(weights) > size:  # one matrix product serves all the weights
            for rows in chunks(n_rows, size * size):
                self.dense += (weights[:, rows] @ _products(terms[:, rows]).T).reshape(self.dense.shape)
            return
        for gram, roots in zip(self.dense, np.sqrt(weights), strict=True):
            rooted = terms * roots
            gram += rooted @ rooted.T  # numpy sees the symmetry and does half the work

    def _add_levels(self, slots: Slots, terms: Floats, weights: Floats) -> None:
        """`weights` has the shape (rows, n)."""
        n_rows, n_paired = len(weights), self.paired.shape[1]
        self.totals += slots.total(weights)
        crossed = (terms.T[:, :, None] * weights[:, None]).reshape(n_rows, -1)
        self.crossed += slots.total(crossed).reshape(self.crossed.shape)
        if n_paired:
            filled = slots.filled
            pairs = (filled[:, :, None] * n_paired + filled[:, None, : self.n_paired]).reshape(n_rows, -1)
            self.paired += Slots(pairs, len(self.paired) * n_paired).total(weights).reshape(self.paired.shape)


def quadratic_forms(matrices: Floats, terms: Floats) -> Floats:
    """termsᵢᵀ matrix termsᵢ, of shape (n, rows), for matrices of shape (n, size, size)."""
    size, n_rows = terms.shape
    if len(matrices) > size:
        flat = matrices.reshape(len(matrices), -1)
        return np.hstack([flat @ _products(terms[:, rows]) for rows in chunks(n_rows, size * size)])
    return np.array([np.einsum("tn,tn->n", matrix @ terms, terms) for matrix in matrices])


def _products(terms: Floats) -> Floats:
    return np.asarray(terms[:, None] * terms).reshape(-1, terms.shape[1])


def paired_places(coding: Coding, n_paired: int) -> Ints:
    """The places in θ of the dense terms and of the first `n_paired` categories' indicators, in order."""
    levels = [1 + category.places for category in coding.categories[:n_paired]]
    return np.sort(np.concatenate([coding.dense_places, *levels]))
