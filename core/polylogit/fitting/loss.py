"""The objective that every solver minimises, as a sum over blocks of rows.

    f(θ) = (Σᵢ weightᵢ · loss(θ · termsᵢ, labelᵢ) + ½ Σⱼ penaltyⱼ · θⱼ²) / Σᵢ weightᵢ

θ has the shape (n_scores, 1 + terms). The Hessian is that of θ flattened by row.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from polylogit.arrays import Floats, Precision, chunks
from polylogit.data.dataset import Dataset, InMemory, Sums
from polylogit.families import Family
from polylogit.fitting.design import Chunk, Expanded

_NEGLIGIBLE_CURVATURE = 1e-18  # smaller weights would make subnormal float32 products, which are very slow


@dataclass(frozen=True, eq=False)
class Point:
    """`hessian` leaves out the penalty, so that it can serve again under another."""

    theta: Floats
    value: float
    gradient: Floats
    hessian: Floats | None
    steepness: float  # the largest entry of the gradient


@dataclass(frozen=True, eq=False)
class Objective:
    blocks: Dataset[Iterable[Chunk]]
    family: Family
    penalty: Floats
    n_rows: int
    total_weight: float

    @classmethod
    def of(cls, rows: Expanded, family: Family, penalty: Floats) -> "Objective":
        return cls(InMemory([rows]), family, penalty, len(rows.labels), float(rows.weights.sum()))

    @property
    def shape(self) -> tuple[int, int]:
        return self.family.n_scores, len(self.penalty)

    @cached_property
    def ridge(self) -> Floats:
        """The penalty's part of the Hessian's diagonal."""
        return np.tile(self.penalty / self.total_weight, self.family.n_scores)

    def at(self, theta: Floats, hessian: Precision | None = None) -> Point:
        """One pass over the rows, which gives the Hessian too if it is told in what precision."""
        unit = self.n_rows / self.total_weight
        loss, gradient, curvature = self.blocks.sum(partial(_sums, self.family, theta, hessian, unit))
        shrinkage = self.penalty * theta
        value = (loss + 0.5 * float(np.vdot(shrinkage, theta))) / self.total_weight
        gradient = (gradient + shrinkage) / self.total_weight
        curvature /= self.n_rows
        return Point(theta, value, gradient, curvature if hessian else None, float(np.abs(gradient).max()))


def _sums(
    family: Family, theta: Floats, hessian: Precision | None, unit: float, block: Iterable[Chunk]
) -> Sums:
    """`unit` brings the weights to a mean of 1, within the range of float32."""
    loss, gradient = 0.0, np.zeros(theta.shape)
    curvature = np.zeros((theta.size, theta.size) if hessian else ())
    for chunk in block:
        scores = chunk.scores(theta)
        losses, residuals = family.loss(scores, chunk.labels)
        residuals *= chunk.weights
        loss += float(losses @ chunk.weights)
        gradient += chunk.correlate(residuals)
        if hessian:
            terms, weights = chunk.scaled_terms(hessian), chunk.weights * unit
            for rows in chunks(len(weights), max(32, family.n_scores**2)):
                _add_hessian(curvature, terms[:, rows], family.curvature(scores[:, rows]) * weights[rows])
    return Sums([loss, gradient, curvature])


def _add_hessian(hessian: Floats, terms: Floats, curvature: Floats) -> None:
    size = len(terms)
    weights = np.where(np.abs(curvature) > _NEGLIGIBLE_CURVATURE, curvature, 0).astype(terms.dtype)
    for first in range(len(weights)):
        own = slice(first * size, (first + 1) * size)
        rooted = terms * np.sqrt(np.abs(weights[first, first]))
        hessian[own, own] += rooted @ rooted.T  # numpy sees the symmetry and does half the work
        if own.stop < len(hessian):
            below = (weights[first, first + 1 :, None] * terms).reshape(-1, terms.shape[1]) @ terms.T
            hessian[own.stop :, own] += below
            hessian[own, own.stop :] += below.T
