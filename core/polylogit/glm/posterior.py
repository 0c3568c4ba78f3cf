"""A fit and the curvature around it, from which its out-of-sample loss and its evidence both follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylogit.arrays import Floats, Precision
from polylogit.glm.design import Expanded
from polylogit.glm.objective import Objective
from polylogit.glm.problem import Problem
from polylogit.glm.solvers.cholesky import Cholesky
from polylogit.glm.solvers.class_blocks import ClassBlocks
from polylogit.glm.solvers.dual import Dual
from polylogit.glm.solvers.newton import cheapest_precision, factorise, newton
from polylogit.glm.solving import in_dual, rough_goal

PRECISION = 0.002  # nats of summed loss by which a fit that is only scored may miss its optimum


@dataclass(frozen=True, eq=False)
class LaplacePosterior:
    """Laplace's approximation to θ's posterior: a normal around the optimum `theta`, of shape (scores, size).

    `covariance`, of order scores × size, inverts the summed objective's Hessian, computed in `precision`.
    """

    objective: Objective
    theta: Floats
    hessian: Floats
    covariance: Floats
    precision: Precision

    @classmethod
    def at(cls, objective: Objective, theta: Floats, hessian: Floats | None = None) -> "LaplacePosterior":
        """`hessian` saves a pass over the rows."""
        precision: Precision = np.float64
        if hessian is None:
            precision = cheapest_precision(objective)
            factor, hessian, precision = factorise(objective, objective.evaluate(theta, precision), precision)
        else:
            factor = Cholesky.of(hessian, objective.ridge)
        return cls(objective, theta, hessian, factor.inverse() / objective.total_weight, precision)


@dataclass(frozen=True, eq=False)
class ApproximateFit:
    """An expanded problem, solved well enough to score. With a `dual`, `rows` and `posterior` are its."""

    problem: Problem
    dual: Dual | None
    rows: Expanded
    posterior: LaplacePosterior

    @classmethod
    def of(
        cls, problem: Problem, near: "ApproximateFit | None" = None, nats: float = PRECISION
    ) -> "ApproximateFit":
        rows, objective, dual = problem.rows, problem.objective, None
        assert rows is not None
        if in_dual(problem):
            dual = Dual.of(rows, objective)
            rows, objective = dual.rows, dual.objective
        start, hessian = near._start_for(problem) if near and not dual else (np.zeros(objective.shape), None)
        theta = newton(objective, start, rough_goal(objective, nats), hessian).theta
        return cls(problem, dual, rows, LaplacePosterior.at(objective, theta))

    @cached_property
    def theta(self) -> Floats:
        return self.dual.to_primal(self.posterior.theta) if self.dual else self.posterior.theta

    @cached_property
    def effective_dof(self) -> Floats:
        """Each term's effective degrees of freedom, the diagonal of (H + penalty)⁻¹ H summed over scores.

        Of shape (terms,): 0 where the penalty sets a coefficient, and 1 for each score where the data do.
        """
        n_scores, size = self.posterior.objective.shape
        blocks = self.posterior.covariance.reshape(n_scores, size, n_scores, size)
        covariance, penalty = np.einsum("sisj->ij", blocks)[1:, 1:], self.problem.objective.penalty[1:]
        if self.dual is None:
            return np.where(penalty > 0, n_scores - penalty * covariance.diagonal(), 0).clip(0)
        learnt = np.diag(n_scores / self.dual.objective.penalty[1:]) - covariance
        return np.asarray((penalty * self.dual.primal_diagonal(learnt)).clip(0))

    def responses(self, powers: Floats) -> Floats:
        """-∂θ/∂log(factor), by the implicit function theorem, of shape (factors, scores × size).

        `powers`, of shape (terms, factors), holds each factor's power in each term's penalty.
        """
        pulls = _pulls(self.problem, self.theta, powers).reshape(-1, self.theta.shape[1])
        pulls = self.dual.gradient_of(pulls) if self.dual else pulls
        return pulls.reshape(powers.shape[1], -1) @ self.posterior.covariance

    def _start_for(self, problem: Problem) -> tuple[Floats, Floats | None]:
        """θ for the terms that another problem shares, and the Hessian if it has the same rows."""
        if problem.rows is self.rows:
            return self.posterior.theta, self.posterior.hessian
        known = dict(zip([(), *self.problem.basis.terms.factors], self.theta.T, strict=True))
        absent = np.zeros(len(self.posterior.theta))
        return np.array([known.get(term, absent) for term in [(), *problem.basis.terms.factors]]).T, None


@dataclass(frozen=True, eq=False)
class BlockFit:
    """An optimum, with what `ApproximateFit` takes from the Hessian taken from its class blocks."""

    problem: Problem
    theta: Floats
    blocks: ClassBlocks

    @property
    def effective_dof(self) -> Floats:
        objective = self.problem.objective
        set_by_penalty = objective.penalty / objective.total_weight * self.blocks.diagonal.mean(axis=0)
        return np.asarray(len(self.theta) * (1 - set_by_penalty) * (objective.penalty > 0))[1:].clip(0)

    def responses(self, powers: Floats) -> Floats:
        pulls = _pulls(self.problem, self.theta, powers) / self.problem.objective.total_weight
        return np.array([self.blocks.solve(pull.ravel()) for pull in pulls])


def _pulls(problem: Problem, theta: Floats, powers: Floats) -> Floats:
    """The gradient's derivative by the logarithm of each factor, of shape (factors, scores, size)."""
    return np.asarray(problem.objective.penalty * theta * np.pad(powers.T, [(0, 0), (1, 0)])[:, None])
