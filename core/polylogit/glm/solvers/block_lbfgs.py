"""L-BFGS on top of a block preconditioner, which is renewed while θ still moves far."""

import math

import numpy as np

from polylogit.arrays import Floats
from polylogit.glm.costs import blocks_price
from polylogit.glm.grams import paired_places
from polylogit.glm.objective import Iterate, Objective
from polylogit.glm.solvers.descent import Goal, Solution
from polylogit.glm.solvers.lbfgs import diagonal_solver, lbfgs
from polylogit.glm.solvers.preconditioner import BlockPreconditioner

_MOST_CELLS = 2**24  # classes × terms × joint terms, of which a few arrays are alive at once
_DEAREST_START = 10  # gradients that the first preconditioner may cost, before any need for it has shown
_LEAST_STEPS = 4  # for each preconditioner. Renewed sooner, it chases the first steps' overshoot
_FAR = 0.5  # a change of some score that changes the curvature


def block_lbfgs(objective: Objective, start: Floats, goal: Goal) -> Solution:
    """Minimises from `start` of shape (scores, size). Where the blocks would not fit, a diagonal serves."""
    if (n_joint := joint_categories(objective)) is None:
        return lbfgs(objective, start, goal)
    renewed = _Renewed(objective, start, goal, n_joint)
    return lbfgs(objective, start, goal, renewed.solve, renewed.follow)


def joint_categories(objective: Objective) -> int | None:
    """How many coded categories the blocks should hold whole and can. None if no blocks fit in memory."""
    for n_joint in (objective.coding.n_dependent if objective.coding else 0, 0):
        if math.prod(objective.shape) * _n_joint_terms(objective, n_joint) <= _MOST_CELLS:
            return n_joint
    return None


def _n_joint_terms(objective: Objective, n_joint: int) -> int:
    return len(paired_places(objective.coding, n_joint)) if objective.coding else objective.shape[1]


class _Renewed:
    def __init__(self, objective: Objective, start: Floats, goal: Goal, n_joint: int) -> None:
        self._objective, self._goal, self._n_joint = objective, goal, n_joint
        n_terms = _n_joint_terms(objective, n_joint)
        self._price = blocks_price(objective, objective.shape[0], n_terms)
        self._sizes = objective.coding.term_sizes if objective.coding else 1.0
        self._solve, self._theta = diagonal_solver(objective), np.full_like(start, np.inf)
        self._norms: list[float] = []  # of the gradient, at each step since the last renewal
        if n_joint or start.any() or blocks_price(objective, 1, n_terms) <= _DEAREST_START:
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
        self._solve = BlockPreconditioner.at(self._objective, theta, self._n_joint).solve
        self._theta, self._norms = theta, []
