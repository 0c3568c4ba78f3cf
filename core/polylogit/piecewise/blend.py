"""Stacking (Breiman, 1996): how much of the additive model's scores and of the grown one's predicts best."""

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.glm.families import Family

EVEN_SHARES = np.array([0.5, 0.5])

_PRIOR_PRECISION = 100 * np.ones((2, 2)) + 4 * np.eye(2)  # the shares add up to about 1
_LARGEST_SUM = 1.1
_STEPS = 2


def blend(family: Family, scores: Floats, labels: Ints, weights: Floats, shares: Floats) -> Floats:
    """Better `shares` of two models' held-out `scores`, of shape (2, scores, rows), by Newton's method."""
    by_class = np.array([family.to_classes(each) for each in scores])
    for _ in range(_STEPS):
        mixed = np.tensordot(shares, scores, 1)
        residuals = family.loss(mixed, labels)[1] * weights
        weighed = by_class * family.probabilities(mixed)[-by_class.shape[1] :]
        means = weighed.sum(axis=1)
        hessian = (weighed * weights).reshape(2, -1) @ by_class.reshape(2, -1).T - (means * weights) @ means.T
        gradient = scores.reshape(2, -1) @ residuals.ravel() + _PRIOR_PRECISION @ (shares - EVEN_SHARES)
        shares = shares - np.linalg.solve(hessian + _PRIOR_PRECISION, gradient)
        if shares.min() < 0:
            shares = np.clip(shares, 0, _LARGEST_SUM)
    return shares
