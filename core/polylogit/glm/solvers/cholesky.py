"""Factorising a Hessian that may be singular."""

from dataclasses import dataclass

import numpy as np
import scipy

from polylogit.arrays import Floats

_DAMPINGS = [10.0**power for power in range(-14, 3, 2)]


@dataclass(frozen=True, eq=False)
class Cholesky:
    """`weakest` is the smallest share of a diagonal entry that the other coordinates leave unexplained."""

    lower: Floats
    weakest: float

    @classmethod
    def of(cls, hessian: Floats, ridge: Floats) -> "Cholesky":
        """Of hessian + diag(ridge), damped by as little as makes it positive definite."""
        diagonal = hessian.diagonal() + ridge
        diagonal[diagonal <= 0] = 1  # a term that is all zeros
        for damping in _DAMPINGS:
            matrix = hessian.copy()
            matrix.ravel()[:: len(matrix) + 1] = diagonal * (1 + damping)
            lower, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            if not failed:
                return cls(lower, float((lower.diagonal() ** 2 / diagonal).min()) if damping < 1e-13 else 0.0)
        return cls(np.diag(np.sqrt(diagonal)), 0.0)

    def solve(self, vector: Floats) -> Floats:
        """The matrix's inverse times a vector, by forward and back substitution."""
        trsv = scipy.linalg.blas.dtrsv  # twice as fast as dpotrs on one vector
        solution: Floats = trsv(self.lower, trsv(self.lower, vector, lower=True), lower=True, trans=True)
        return solution

    def inverse(self) -> Floats:
        root = self.inverse_root()
        return np.asarray(root.T @ root)

    def inverse_root(self) -> Floats:
        """The lower triangular R for which RᵀR is the inverse."""
        return np.asarray(scipy.linalg.lapack.dtrtri(self.lower, lower=True)[0])


def independent_rows(gram: Floats, tolerance: float) -> tuple[Floats, list[int]]:
    """Pivoted Cholesky: R of shape (rank, size), and an order with gram[order][:, order] = RᵀR."""
    upper, order, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=tolerance * gram.diagonal().max())
    return np.triu(upper[:rank]), (order - 1).tolist()
