"""With more terms than rows, the optimum lies in the span of the rows, a smaller space to solve in."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from polylogit.arrays import Floats
from polylogit.fitting.design import Expanded
from polylogit.solvers.cholesky import independent_rows


def is_worthwhile(n_terms: int, n_rows: int) -> bool:
    return n_terms > 1.3 * n_rows


@dataclass(frozen=True, eq=False)
class Dual:
    """A problem with at most as many terms as rows, and the same scores and objective at its optimum."""

    rows: Expanded
    penalty: Floats
    _spanning: Floats  # the terms of some rows that span them all, over the penalty
    _root: Floats

    @classmethod
    def of(cls, rows: Expanded, penalty: Floats) -> "Dual":
        is_penalised = bool(penalty.any())
        # Dividing by the least penalty keeps the new terms about the size of the old.
        least = penalty[1:][penalty[1:] > 0].min() if is_penalised else 0.0
        shares = least / np.maximum(penalty[1:], least) if is_penalised else np.ones(len(penalty) - 1)
        scaled = rows.terms[1:] * np.sqrt(shares)[:, None]
        root, order = independent_rows(scaled.T @ scaled, 1e-14)
        rank = len(root)
        terms = np.empty((1 + rank, len(order)))
        terms[0] = rows.terms[0]
        terms[1:, order] = root
        spanning = rows.terms[1:, order[:rank]] * shares[:, None]
        return cls(replace(rows, terms=terms), np.append(0.0, np.full(rank, least)), spanning, root[:, :rank])

    def to_primal(self, theta: Floats) -> Floats:
        by_row = scipy.linalg.solve_triangular(self._root, theta[:, 1:].T, check_finite=False)
        return np.column_stack([theta[:, 0], (self._spanning @ by_row).T])

    def primal_diagonal(self, matrix: Floats) -> Floats:
        """The diagonal of a covariance of the new terms' coefficients, taken back to the old terms."""
        back = scipy.linalg.solve_triangular(self._root, self._spanning.T, trans="T", check_finite=False)
        return np.asarray(np.einsum("rt,rt->t", matrix @ back, back))
