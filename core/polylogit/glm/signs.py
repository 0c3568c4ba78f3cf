"""Fitting while some coefficients must keep a sign."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polylogit.arrays import Ints, Mask
from polylogit.glm.problem import Problem
from polylogit.glm.solvers.descent import Solution

_HOLDING_RIDGE = (
    1e14  # on the mean loss, so that a held coefficient is that many times less than its gradient
)


def solve_with_signs(
    problem: Problem, signs: Ints, solve: Callable[[Problem], Solution]
) -> tuple[Problem, Solution, Mask]:
    """Minimises a two-class objective subject to sign · θ ≥ 0 for each term, by an active-set method.

    Terms with the wrong sign are held at 0 by a huge penalty, and one whose gradient then points inward is
    let go, until the Karush-Kuhn-Tucker conditions hold. Gives the problem with that penalty, and its mask.
    """
    objective, held = problem.objective, np.zeros(len(signs), bool)
    if not signs.any():
        return problem, solve(problem), held
    tried = set()
    while True:
        solution = solve(problem)
        theta = np.where(np.append(False, held), 0.0, solution.theta)
        tried.add(held.tobytes())
        following = held | (signs * theta[0, 1:] < 0)
        if held.any() and (following == held).all():
            inward = -signs * objective.evaluate(theta).gradient[0, 1:] * held
            following[inward.argmax()] &= inward.max() <= 0
            if following.tobytes() in tried:  # so it ends, and with every sign right, whatever rounding does
                following = held
        if (following == held).all():
            return problem, replace(solution, theta=theta), held
        held = following
        penalty = np.where(np.append(False, held), _HOLDING_RIDGE * objective.total_weight, objective.penalty)
        problem = replace(problem, objective=replace(objective, penalty=penalty))
