"""The objective that every solver minimises, as a sum over blocks of rows.

    f(θ) = (Σᵢ weightᵢ · loss(θ · termsᵢ, labelᵢ) + ½ Σⱼ penaltyⱼ · θⱼ²) / Σᵢ weightᵢ

θ has the shape (n_scores, 1 + terms). The Hessian is that of θ flattened by row.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from polylogit.arrays import Floats, Precision, chunks
from polylogit.glm.design import Chunk, Expanded
from polylogit.glm.families import Family
from polylogit.table.blocks import Dataset, InMemory, Sums

_NEGLIGIBLE_ROOT = 1e-9  # smaller factors would make subnormal float32 products, which are very slow


@dataclass(frozen=True, eq=False)
class Iterate:
    """The objective at one θ. `hessian` leaves out the penalty, so that it can serve again under another."""

    theta: Floats
    value: float
    gradient: Floats
    hessian: Floats | None
    gradient_norm: float  # the maximum norm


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

    def evaluate(self, theta: Floats, hessian: Precision | None = None) -> Iterate:
        """The value and gradient in one pass over the rows, and the Hessian if given a precision for it."""
        unit = self.n_rows / self.total_weight
        loss, gradient, grams = self.blocks.sum(partial(_sums, self.family, theta, hessian, unit))
        shrinkage = self.penalty * theta
        value = (loss + 0.5 * float(np.vdot(shrinkage, theta))) / self.total_weight
        gradient = (gradient + shrinkage) / self.total_weight
        grams /= self.n_rows
        curvature = self.family.hessian(grams) if hessian else None
        return Iterate(theta, value, gradient, curvature, float(np.abs(gradient).max()))


def _sums(
    family: Family, theta: Floats, hessian: Precision | None, unit: float, block: Iterable[Chunk]
) -> Sums:
    """`unit` brings the weights to a mean of 1, within the range of float32."""
    loss, gradient = 0.0, np.zeros(theta.shape)
    n_scores, size = theta.shape
    grams = np.zeros((n_scores * (n_scores + 1) // 2, size, size) if hessian else ())
    for chunk in block:
        scores = chunk.scores(theta)
        losses, residuals = family.loss(scores, chunk.labels)
        residuals *= chunk.weights
        loss += float(losses @ chunk.weights)
        gradient += chunk.correlate(residuals)
        if hessian:
            _add_grams(grams, chunk.scaled_terms(hessian), family.probabilities(scores), chunk.weights * unit)
    return Sums([loss, gradient, grams])


def _add_grams(grams: Floats, terms: Floats, probabilities: Floats, weights: Floats) -> None:
    """For each pair of classes, Σᵢ weightᵢ · pᵢ · qᵢ · termsᵢ termsᵢᵀ with their probabilities p and q."""
    roots = np.sqrt(probabilities * np.sqrt(weights))
    roots = np.where(roots > _NEGLIGIBLE_ROOT, roots, 0).astype(terms.dtype, copy=False)
    for rows in chunks(len(weights), 32):
        for gram, (first, second) in zip(grams, combinations(roots[:, rows], 2), strict=True):
            rooted = terms[:, rows] * (first * second)
            gram += rooted @ rooted.T  # numpy sees the symmetry and does half the work
