"""With more terms than rows, the optimum lies in the span of the rows, a smaller space to solve in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from polylogit.arrays import Floats
from polylogit.glm.design import Expanded
from polylogit.glm.objective import Objective
from polylogit.glm.solvers.cholesky import Cholesky, independent_rows

_FEW_ROWS = 500
_DROWNED = 0.01  # of the penalty: a direction with less curvature than this is left out
_LEAST_RIDGE = 1e-8  # below this, a step outside the span would only magnify rounding


def is_worthwhile(n_terms: int, n_rows: int) -> bool:
    # Near the balance it pays only if the span is narrow, and finding that out is cheap only with few rows.
    return n_terms > (n_rows if n_rows <= _FEW_ROWS else 1.3 * n_rows)


@dataclass(frozen=True, eq=False)
class Dual:
    """A problem with at most as many terms as rows, and all but the same scores at its optimum.

    High powers of a few columns are so alike that it often has far fewer terms still.
    """

    rows: Expanded
    objective: Objective
    _stretch: Floats  # of the old terms, which makes their penalties equal
    _spanning: Floats  # the stretched terms of some rows that span them all
    _root: Floats

    @classmethod
    def of(cls, rows: Expanded, objective: Objective) -> "Dual":
        """By the representer theorem, with a pivoted Cholesky factor of the (rows, rows) kernel as terms."""
        penalty = objective.penalty[1:]
        # Dividing by the least penalty keeps the new terms about the size of the old.
        least = float(penalty[penalty > 0].min()) if penalty.any() else 0.0
        stretch = np.sqrt(least / np.maximum(penalty, least)) if least else np.ones(len(penalty))
        stretched = rows.terms[1:] * stretch[:, None]
        gram = stretched.T @ stretched
        drowned = _DROWNED * least / objective.total_weight / gram.diagonal().max()
        root, order = independent_rows(gram, min(max(drowned, 1e-14), 1e-6))
        rank = len(root)
        terms = np.empty((1 + rank, len(order)))
        terms[0] = rows.terms[0]
        terms[1:, order] = root
        reduced = replace(rows, terms=terms)
        small = Objective.of(reduced, objective.family, np.append(0.0, np.full(rank, least)))
        return cls(reduced, small, stretch, stretched[:, order[:rank]], root[:, :rank])

    @cached_property
    def _basis(self) -> Floats:
        """Orthonormal rows that give the new terms from the stretched old ones."""
        return np.asarray(scipy.linalg.blas.dtrsm(1.0, self._root, self._spanning.T, trans_a=True))

    def to_primal(self, theta: Floats) -> Floats:
        return np.column_stack([theta[:, 0], theta[:, 1:] @ self._basis * self._stretch])

    def gradient_of(self, primal: Floats) -> Floats:
        """Rows that are gradients by the old coefficients, as gradients by the new."""
        return np.column_stack([primal[:, 0], primal[:, 1:] * self._stretch @ self._basis.T])

    def primal_diagonal(self, covariance: Floats) -> Floats:
        """The diagonal of a covariance of the new terms' coefficients, taken back to the old terms."""
        return np.asarray(np.einsum("rt,rt->t", covariance @ self._basis, self._basis) * self._stretch**2)

    def primal_solver(self, hessian: Floats) -> Callable[[Floats], Floats]:
        """Stands in for the old problem's inverse Hessian. Outside the span, only the penalty curves."""
        factor, basis = Cholesky.of(hessian, self.objective.ridge), self._basis
        ridge, n_scores = max(self.objective.ridge[-1], _LEAST_RIDGE), self.objective.family.n_scores

        def solve(vector: Floats) -> Floats:
            by_score = vector.reshape(n_scores, -1)
            inside = self.gradient_of(by_score)
            outside = by_score[:, 1:] * self._stretch - inside[:, 1:] @ basis
            outside -= outside @ basis.T @ basis  # again, or rounding could make this an ascent
            solved = factor.solve(inside.ravel())
            step = self.to_primal(solved.reshape(n_scores, -1))
            step[:, 1:] += outside * self._stretch / ridge
            return step.ravel()

        return solve
