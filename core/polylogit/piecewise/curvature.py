"""A cheap stand-in for the loss's Hessian. It guides the solver, and gives the posterior's variances.

It has a block for each class, or one for all, and none between classes. Rare levels have a diagonal alone.
The rest is a Gram matrix of some thousands of rows, drawn by their curvature.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from polylogit.arrays import Floats, Ints
from polylogit.glm.families import Family
from polylogit.piecewise.design import PiecewiseRows

_JITTER = 3e-5  # of the diagonal, to outweigh the rounding of float32
_LEAST_CURVATURE = 1e-9
_NEGLIGIBLE_SHARE = 0.01  # of the mean curvature
_BY_CLASS_WORK = 4e9  # multiplications


def row_curvatures(family: Family, scores: Floats) -> Floats:
    """Of shape (1, rows) for two classes, else (classes, rows), scaled to be exact for even odds."""
    probabilities = family.probabilities(scores)
    spread = probabilities * (1 - probabilities) + _LEAST_CURVATURE
    return spread[:1] if len(spread) == 2 else spread * (len(spread) / family.n_scores)


def draw_rows(importance: Floats, count: float, random: np.random.Generator) -> tuple[Ints, Floats]:
    """About `count` rows by Poisson sampling, and the weights that make their sums unbiased."""
    chances = importance
    for _ in range(3):  # what the certain rows cannot use goes to the others
        chances = np.minimum(chances * (count / chances.sum()), 1)
    rows = np.flatnonzero(random.random(len(chances)) < chances)
    return rows, 1 / chances[rows]


@dataclass(frozen=True, eq=False)
class Curvature:
    """`rare` has the shape (blocks, rare levels), and each of `grams` (dense terms, dense terms)."""

    family: Family
    rare: Floats
    grams: Sequence[Floats]

    @classmethod
    def of(
        cls,
        rows: PiecewiseRows,
        family: Family,
        scores: Floats,
        n_drawn: int,
        random: np.random.Generator,
        by_class: bool = True,
    ) -> Self:
        curvatures = row_curvatures(family, scores) * rows.weights
        if not by_class or len(curvatures) * n_drawn * len(rows.dense) ** 2 > _BY_CLASS_WORK:
            curvatures = curvatures.mean(axis=0, keepdims=True)
        grams = []
        for curvature in curvatures:
            felt = curvature * (curvature > _NEGLIGIBLE_SHARE * curvature.mean())
            drawn, weights = draw_rows(felt, n_drawn, random)
            rooted = rows.dense.take(drawn, axis=1)
            rooted *= np.sqrt(felt[drawn] * weights).astype(np.float32)
            grams.append(rooted @ rooted.T)
        return cls(family, (rows.rare @ curvatures.T).T, grams)

    def scaled(self, factor: float) -> Self:
        return replace(self, rare=self.rare * factor, grams=[gram * factor for gram in self.grams])

    def penalised(self, penalty: Floats) -> "Precision":
        n_rare, roots = self.rare.shape[1], []
        for gram in self.grams:
            matrix = gram.copy()
            np.fill_diagonal(matrix, gram.diagonal() * (1 + _JITTER) + penalty[n_rare:])
            roots.append(scipy.linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False))
        return Precision(self.family, penalty, self.rare + penalty[:n_rare], roots)


@dataclass(frozen=True, eq=False)
class Precision:
    """The curvature plus the penalty, by its Cholesky factors: the inverse of θ's posterior covariance."""

    family: Family
    penalty: Floats
    rare: Floats
    roots: Sequence[Floats]

    def solve(self, flat: Floats) -> Floats:
        """The covariance times an array of θ's shape, flattened."""
        gradient, n_rare = flat.reshape(self.family.n_scores, -1), self.rare.shape[1]
        if by_class := len(self.roots) > 1:
            gradient = self._contrasts @ gradient
        steps = np.empty(gradient.shape)
        steps[:, :n_rare] = gradient[:, :n_rare] / self.rare
        parts = gradient[:, n_rare:].astype(np.float32).reshape(len(self.roots), -1, len(self.roots[0]))
        steps[:, n_rare:] = np.concatenate([*map(_solve, self.roots, parts)])
        return (self._contrasts.T @ steps if by_class else steps).ravel()

    def degrees_of_freedom(self) -> Floats:
        """How far the data rather than the penalty determine each term, summed over the scores."""
        variances = np.hstack(
            [1 / self.rare, [np.einsum("ij,ij->j", each, each) for each in self._inverse_roots]]
        )
        return np.asarray(np.clip(1 - self.penalty * variances, 1e-6, 1).mean(axis=0) * self.family.n_scores)

    def variances(self, places: Ints, contrasts: Floats) -> Floats:
        """Of contrasts @ θ[places] for each class's score. (m, places) gives (scores or classes, m)."""
        is_rare = places < self.rare.shape[1]
        dense, mixed = places[~is_rare] - self.rare.shape[1], contrasts.T[~is_rare].astype(np.float32)
        found = (1 / self.rare[:, places[is_rare]]) @ contrasts[:, is_rare].T ** 2
        found += [np.square(each[:, dense] @ mixed).sum(axis=0) for each in self._inverse_roots]
        return np.asarray(found * (self._contrasts**2).sum(axis=1)[:, None])

    @cached_property
    def _contrasts(self) -> Floats:
        return self.family.to_classes(np.eye(self.family.n_scores))

    @cached_property
    def _inverse_roots(self) -> list[Floats]:
        return [scipy.linalg.lapack.strtri(root, lower=True)[0] for root in self.roots]


def _solve(root: Floats, vectors: Floats) -> Floats:
    if len(vectors) > 1:
        return np.asarray(scipy.linalg.lapack.spotrs(root, vectors.T, lower=True)[0].T)
    substitute = scipy.linalg.blas.strsv  # several times as fast for one vector
    return np.asarray(substitute(root, substitute(root, vectors[0], lower=True), lower=True, trans=1))[None]
