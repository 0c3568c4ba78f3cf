"""What Newton's method and L-BFGS share: when to stop, the line search, and BFGS corrections."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from polylogit.arrays import Floats, Precision
from polylogit.glm.objective import Iterate, Objective

_MEMORY = 30
_SHORTEST_STEP = 1e-12
_ROUNDING = 1e-11  # relative changes of the objective below this may be noise
_PATIENCE = 20
_LEAST_CURVATURE = 1e-100  # its square, and dividing by it, must stay within float64


@dataclass(frozen=True, eq=False)
class Solution:
    theta: Floats
    converged: bool
    iterations: int
    hessian: Floats | None = None  # the last that was computed, without the penalty

    def continued(self, later: "Solution") -> "Solution":
        return replace(later, iterations=self.iterations + later.iterations)


@dataclass(frozen=True)
class Goal:
    """`tol` bounds the largest gradient entry. `decrement` bounds gᵀH⁻¹g, twice the objective's excess.

    A small gradient alone leaves θ loose where the objective is flat, so both must hold, unless the gradient
    is so far below its bound that the objective must be running off to an optimum at infinity.
    """

    tol: float
    decrement: float
    max_iter: int

    @classmethod
    def of(cls, tol: float, max_iter: int) -> "Goal":
        return cls(tol, (tol / 20) ** 2, max_iter)

    def after(self, earlier: Solution) -> "Goal":
        return replace(self, max_iter=self.max_iter - earlier.iterations)

    def within(self, steps: int) -> "Goal":
        return replace(self, max_iter=min(self.max_iter, steps))

    def is_met(self, point: Iterate, decrement: float) -> bool:
        norm = point.gradient_norm
        return norm <= self.tol and (decrement <= self.decrement or norm <= min(self.tol * 1e-3, 1e-11))


class Stall:
    """Tells when neither the objective nor the gradient has improved for long: only rounding is left."""

    def __init__(self) -> None:
        self._value = self._gradient_norm = np.inf
        self._idle = 0

    def after(self, point: Iterate) -> bool:
        improved = point.value < self._value * (1 - _ROUNDING) or point.gradient_norm < self._gradient_norm
        self._idle = 0 if improved else self._idle + 1
        self._value, self._gradient_norm = (
            min(self._value, point.value),
            min(self._gradient_norm, point.gradient_norm),
        )
        return self._idle >= _PATIENCE


class Corrections:
    """An inverse Hessian, improved by the changes of θ and of the gradient since it was known (BFGS)."""

    def __init__(self, solve: Callable[[Floats], Floats]) -> None:
        self._solve = solve
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)

    def __len__(self) -> int:
        return len(self._pairs)

    def learn(self, before: Iterate, after: Iterate) -> None:
        move, change = (after.theta - before.theta).ravel(), (after.gradient - before.gradient).ravel()
        if (curvature := float(move @ change)) > _LEAST_CURVATURE:
            self._pairs.append((move, change, curvature))

    def step(self, gradient: Floats, rescale: bool = False) -> Floats:
        """-H⁻¹ gradient, in the gradient's shape, by the two-loop recursion of L-BFGS.

        `rescale` multiplies the base by the latest curvature, for a base that is right only up to a factor.
        """
        direction = -gradient.ravel()
        amounts = []
        for move, change, curvature in reversed(self._pairs):
            amounts.append(float(move @ direction) / curvature)
            direction -= amounts[-1] * change
        direction = self._solve(direction)
        if rescale and self._pairs:
            _, change, curvature = self._pairs[-1]
            direction *= curvature / float(change @ self._solve(change))
        for (move, change, curvature), amount in zip(self._pairs, reversed(amounts), strict=True):
            direction += (amount - float(change @ direction) / curvature) * move
        return direction.reshape(gradient.shape)


def line_search(
    objective: Objective, start: Iterate, step: Floats, hessian: Precision | None
) -> Iterate | None:
    """Backtracks from the whole `step` by quadratic interpolation until Armijo's condition holds, if ever."""
    slope = float(np.vdot(start.gradient, step))
    length = 1.0
    while slope < 0 and length > _SHORTEST_STEP:
        point = objective.evaluate(start.theta + length * step, hessian)
        rise = point.value - start.value
        if rise <= 1e-4 * length * slope:
            return point
        # Near the optimum the values drown in rounding, while slopes still tell.
        if rise <= _ROUNDING * start.value + 1e-15 and float(np.vdot(point.gradient, step)) <= -0.9 * slope:
            return point
        parabola_minimum = -slope * length / (2 * (rise - slope * length))
        length *= min(max(0.1, parabola_minimum), 0.5)
        hessian = None
    return None
