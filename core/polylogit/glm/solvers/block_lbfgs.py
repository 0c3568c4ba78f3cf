"""L-BFGS on top of a block preconditioner, which is renewed while θ still moves far."""

import math

import numpy as np

from polylogit.arrays import Floats, Precision
from polylogit.glm.costs import blocks_price
from polylogit.glm.objective import Iterate, Objective
from polylogit.glm.solvers.class_blocks import ClassBlocks, blocks_fit, joint_terms
from polylogit.glm.solvers.descent import Goal, Solution
from polylogit.glm.solvers.lbfgs import diagonal_solver, lbfgs

_DEAREST_START = 10  # gradients that the first preconditioner may cost, before any need for it has shown
_LEAST_STEPS = 4  # for each preconditioner. Renewed sooner, it chases the first steps' overshoot
_FAR = 0.5  # a change of some score that changes the curvature


def block_lbfgs(objective: Objective, start: Floats, goal: Goal) -> Solution:
    """Minimises from `start` of shape (scores, size). Where the blocks would not fit, a diagonal serves."""
    if not blocks_fit(objective):
        return lbfgs(objective, start, goal)
    renewed = _Renewed(objective, start, goal)
    return lbfgs(objective, start, goal, renewed.solve, renewed.follow)


class _Renewed:
    def __init__(self, objective: Objective, start: Floats, goal: Goal) -> None:
        self._objective, self._goal = objective, goal
        n_joint, joint = joint_terms(objective)
        self._price = blocks_price(objective, objective.shape[0], len(joint))
        self._sizes = objective.coding.term_sizes if objective.coding else 1.0
        self._solve, self._theta = diagonal_solver(objective), np.full_like(start, np.inf)
        self._norms: list[float] = []  # of the gradient, at each step since the last renewal
        if n_joint or start.any() or blocks_price(objective, 1, len(joint)) <= _DEAREST_START:
            self._renew(start)

    def solve(self, vector: Floats) -> Floats:
        return self._solve(vector)

    def follow(self, point: Iterate) -> None:
        self._norms.append(max(point.gradient_norm, 1e-300))
        if len(self._norms) < max(_LEAST_STEPS, self._price) or self._steps_left() < 2 * self._price:
            return
        if np.abs((point.theta - self._theta) * self._sizes).max() > _FAR:
            self._renew(point.theta)

    def _steps_left(self) -> float:
        """At the pace of the last half of the steps."""
        recent = self._norms[len(self._norms) // 2 - 1 :]
        pace = max(math.log(recent[0] / recent[-1]) / (len(recent) - 1), 1e-3)
        return math.log(recent[-1] / max(math.sqrt(self._goal.decrement) / 10, 1e-300)) / pace

    def _renew(self, theta: Floats) -> None:
        # Beside levels, the intercept is all but redundant, and what is left of it takes float64 to see.
        precision: Precision = np.float64 if self._objective.coding else np.float32
        self._solve = ClassBlocks.at(self._objective, theta if theta.any() else None, precision).solve
        self._theta, self._norms = theta, []
