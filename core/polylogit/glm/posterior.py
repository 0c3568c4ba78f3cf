"""A fit and the curvature around it, from which its out-of-sample loss and its evidence both follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylogit.arrays import Floats, Precision
from polylogit.glm.design import Expanded
from polylogit.glm.objective import Objective
from polylogit.glm.problem import Problem
from polylogit.glm.solvers.cholesky import Cholesky
from polylogit.glm.solvers.dual import Dual
from polylogit.glm.solvers.newton import cheapest_precision, factorise, newton
from polylogit.glm.solving import in_dual, rough_goal

PRECISION = 0.002  # nats of summed loss by which a fit that is only scored may miss its optimum


@dataclass(frozen=True, eq=False)
class Peak:
    """An optimum. `covariance` inverts the summed objective's Hessian, which `precision` was enough for."""

    objective: Objective
    theta: Floats
    hessian: Floats
    covariance: Floats
    precision: Precision

    @classmethod
    def at(cls, objective: Objective, theta: Floats, hessian: Floats | None = None) -> "Peak":
        """`hessian` saves a pass over the rows."""
        precision: Precision = np.float64
        if hessian is None:
            precision = cheapest_precision(objective)
            factor, hessian, precision = factorise(objective, objective.at(theta, precision), precision)
        else:
            factor = Cholesky.of(hessian, objective.ridge)
        return cls(objective, theta, hessian, factor.inverse() / objective.total_weight, precision)


@dataclass(frozen=True, eq=False)
class RoughFit:
    """An expanded problem, solved well enough to be scored. With a `dual`, `rows` and `peak` are its own."""

    problem: Problem
    dual: Dual | None
    rows: Expanded
    peak: Peak

    @classmethod
    def of(cls, problem: Problem, near: "RoughFit | None" = None, nats: float = PRECISION) -> "RoughFit":
        rows, objective, dual = problem.rows, problem.objective, None
        assert rows is not None
        if in_dual(problem):
            dual = Dual.of(rows, objective)
            rows, objective = dual.rows, dual.objective
        start, hessian = near._start_for(problem) if near and not dual else (np.zeros(objective.shape), None)
        theta = newton(objective, start, rough_goal(objective, nats), hessian).theta
        return cls(problem, dual, rows, Peak.at(objective, theta))

    @cached_property
    def theta(self) -> Floats:
        return self.dual.to_primal(self.peak.theta) if self.dual else self.peak.theta

    @cached_property
    def freedom(self) -> Floats:
        """Each term's effective number of parameters: 0 if the penalty sets it, 1 a score if data do."""
        n_scores, size = self.peak.objective.shape
        blocks = self.peak.covariance.reshape(n_scores, size, n_scores, size)
        covariance, penalty = np.einsum("sisj->ij", blocks)[1:, 1:], self.problem.objective.penalty[1:]
        if self.dual is None:
            return np.where(penalty > 0, n_scores - penalty * covariance.diagonal(), 0).clip(0)
        learnt = np.diag(n_scores / self.dual.objective.penalty[1:]) - covariance
        return np.asarray((penalty * self.dual.primal_diagonal(learnt)).clip(0))

    def responses(self, powers: Floats) -> Floats:
        """How `peak.theta` falls with each factor's logarithm, given its power in each term's penalty."""
        pull = self.problem.objective.penalty * self.theta
        pulls: Floats = (pull * np.pad(powers.T, [(0, 0), (1, 0)])[:, None]).reshape(-1, pull.shape[1])
        pulls = self.dual.gradient_of(pulls) if self.dual else pulls
        return pulls.reshape(powers.shape[1], -1) @ self.peak.covariance

    def _start_for(self, problem: Problem) -> tuple[Floats, Floats | None]:
        """θ for the terms that another problem shares, and the Hessian if it has the same rows."""
        if problem.rows is self.rows:
            return self.peak.theta, self.peak.hessian
        known = dict(zip([(), *self.problem.basis.polynomial.terms], self.theta.T, strict=True))
        absent = np.zeros(len(self.peak.theta))
        return np.array([known.get(term, absent) for term in [(), *problem.basis.polynomial.terms]]).T, None
