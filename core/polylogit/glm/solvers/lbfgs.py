"""L-BFGS, for problems too wide to hold a Hessian."""

from collections.abc import Callable

import numpy as np

from polylogit.arrays import Floats
from polylogit.glm.objective import Iterate, Objective
from polylogit.glm.solvers.descent import Corrections, Goal, Solution, Stall, line_search

_TYPICAL_CURVATURE = 0.1  # of the mean loss along a term of unit size; never above 1/4


def lbfgs(
    objective: Objective,
    start: Floats,
    goal: Goal,
    solve: Callable[[Floats], Floats] | None = None,
    follow: Callable[[Iterate], None] | None = None,
) -> Solution:
    """Minimises by limited-memory BFGS (Liu and Nocedal, 1989), from `start` of shape (scores, size).

    `solve` applies a guess at the inverse Hessian to a flat vector, where one is known that beats a diagonal.
    `follow` is told each point that is reached, so that the guess can improve.
    """
    corrections = Corrections(solve or diagonal_solver(objective))
    point = objective.evaluate(start)
    stall = Stall()
    for iteration in range(goal.max_iter + 1):
        step = corrections.step(point.gradient, rescale=True)
        if (
            goal.is_met(point, -float(np.vdot(point.gradient, step)))
            or iteration == goal.max_iter
            or stall.after(point)
        ):
            break
        if (reached := line_search(objective, point, step, None)) is None:
            break
        corrections.learn(point, reached)
        point = reached
        if follow:
            follow(point)
    return Solution(point.theta, point.gradient_norm <= goal.tol, iteration)


def diagonal_solver(objective: Objective) -> Callable[[Floats], Floats]:
    diagonal = objective.ridge + _TYPICAL_CURVATURE
    return lambda vector: vector / diagonal
