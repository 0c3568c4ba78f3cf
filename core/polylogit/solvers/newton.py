"""Damped Newton, computing a new Hessian only when it is worth its cost."""

import numpy as np

from polylogit.arrays import Floats
from polylogit.dataset import InMemory
from polylogit.loss import Objective, Point, Precision
from polylogit.solvers.cholesky import Cholesky
from polylogit.solvers.descent import Corrections, Goal, Solution, Stall, line_search, steepness

_WEAKEST_FLOAT32_PIVOT = 1e-5
_FLOAT32_FROM_PRODUCTS = 2e6
_MOST_STEPS_PER_HESSIAN = 20


def newton(objective: Objective, start: Floats, goal: Goal, hessian: Floats | None = None) -> Solution:
    """`hessian` may come from a like problem, such as a sample of the rows, to stand in at first."""
    patience = _steps_per_hessian(objective)
    precision = cheapest_precision(objective)
    point = objective.at(start, precision if hessian is None or patience == 1 else None)
    stall = Stall()
    corrections, age = None, 0
    for iteration in range(goal.max_iter + 1):
        if point.hessian is not None:
            factor, hessian, precision = factorise(objective, point, precision)
            corrections, age = Corrections(factor.solve), 0
        elif corrections is None and hessian is not None:
            corrections, age = Corrections(Cholesky.of(hessian, objective.ridge).solve), 1
        assert corrections is not None
        step = corrections.step(point.gradient)
        if goal.is_met(point, step):
            return Solution(point.theta, True, iteration, hessian)
        if iteration == goal.max_iter or stall.after(point):
            break
        age += 1
        nearly_done = -(float(np.vdot(point.gradient, step)) ** 2) > -goal.decrement and age <= patience + 1
        reached = line_search(
            objective, point, step, precision if age >= patience and not nearly_done else None
        )
        if reached is None:
            if point.hessian is not None:
                break
            reached = objective.at(point.theta, precision)
        corrections.learn(point, reached)
        point = reached
    return Solution(point.theta, steepness(point) <= goal.tol, iteration, hessian)


def cheapest_precision(objective: Objective) -> Precision:
    """The Hessian only steers, so float32 costs no digits of the answer."""
    n_scores, size = objective.shape
    return np.float32 if objective.n_rows * (n_scores * size) ** 2 > _FLOAT32_FROM_PRODUCTS else np.float64


def factorise(objective: Objective, point: Point, precision: Precision) -> tuple[Cholesky, Floats, Precision]:
    """The factor of the Hessian at `point`, computed again in float64 if it is too ill-conditioned for less."""
    assert point.hessian is not None
    factor = Cholesky.of(point.hessian, objective.ridge)
    if precision is np.float32 and factor.weakest < _WEAKEST_FLOAT32_PIVOT:
        return factorise(objective, objective.at(point.theta, np.float64), np.float64)
    return factor, point.hessian, precision


def _steps_per_hessian(objective: Objective) -> int:
    """As many gradients as cost one Hessian, which is never more than twice the best choice."""
    if not isinstance(objective.blocks, InMemory):
        return 1  # reading the rows outweighs both
    n_scores, size = objective.shape
    unknowns = n_scores * size
    gradient = 60_000 + objective.n_rows * (20 * n_scores + 0.4 * unknowns)  # nanoseconds, roughly
    hessian = (
        60_000 + objective.n_rows * unknowns * (2 + 0.015 * unknowns) + unknowns**2 * (5 + 0.012 * unknowns)
    )
    return int(np.clip(hessian / gradient, 1, _MOST_STEPS_PER_HESSIAN))
