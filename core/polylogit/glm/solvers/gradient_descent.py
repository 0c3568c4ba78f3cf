"""Textbook gradient descent: full batch, a fixed learning rate, from θ = 0."""

import numpy as np

from polylogit.errors import InvalidInput
from polylogit.glm.objective import Objective
from polylogit.glm.solvers.descent import Goal, Solution

_DIVERGED = 1e100


def gradient_descent(objective: Objective, learning_rate: float, goal: Goal) -> Solution:
    """Repeats θ ← θ - learning_rate · gradient, on θ of shape (scores, size)."""
    point = objective.evaluate(np.zeros(objective.shape))
    iteration = 0
    while point.gradient_norm > goal.tol and iteration < goal.max_iter:
        theta = point.theta - learning_rate * point.gradient
        iteration += 1
        if np.abs(theta).max() > _DIVERGED:
            raise InvalidInput(
                "diverged",
                f"Gradient descent diverged in iteration {iteration}; lower learning_rate.",
            )
        point = objective.evaluate(theta)
    return Solution(point.theta, point.gradient_norm <= goal.tol, iteration)
