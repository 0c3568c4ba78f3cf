"""Scores for rows as if they had been left out of the fit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.families import Family
from polylogit.fitting.design import Expanded
from polylogit.fitting.loss import Objective
from polylogit.preparation.sampling import priorities
from polylogit.solvers.newton import cheapest_precision, factorise

N_FOLDS = 5

_MAX_LEVERAGE = 1 - 1e-9


def leave_one_out(
    rows: Expanded, objective: Objective, theta: Floats, groups: Ints, expansion: float = 1.0
) -> tuple[Floats, Floats]:
    """Each row's scores after one Newton step from the optimum with its group removed, and the Hessian.

    This is approximate leave-one-out (Rad and Maleki, 2020). With hᵢ = tᵢᵀ H⁻¹ tᵢ, and the group's summed
    residual r and curvature V, the scores move by (I - hᵢ V)⁻¹ hᵢ r. Rows in a group have the same terms.
    Where `rows` is a sample, H is `expansion` times theirs.
    """
    family, precision = objective.family, cheapest_precision(objective)
    factor, hessian, precision = factorise(objective, objective.at(theta, precision), precision)
    inverse: Floats = (factor.inverse() / (objective.total_weight * expansion)).astype(precision)
    leverage = _leverage(rows.scaled_terms(precision), inverse) * _MAX_LEVERAGE

    scores = rows.scores(theta)
    residuals = _group_sums(family.loss(scores, rows.labels)[1] * rows.weights, groups)
    curvature = family.curvature(scores) * _group_sums(rows.weights[None], groups)
    if family.n_scores == 1:
        kept = np.maximum(1 - leverage[0] * curvature[0], 1 - _MAX_LEVERAGE)
        return scores + leverage[0] * residuals / kept, hessian
    leverage, curvature = leverage.transpose(2, 0, 1), curvature.transpose(2, 0, 1)
    kept = np.eye(family.n_scores) - leverage @ curvature
    return scores + np.linalg.solve(kept, leverage @ residuals.T[:, :, None])[:, :, 0].T, hessian


def _leverage(terms: Floats, inverse: Floats) -> Floats:
    """Of shape (n_scores, n_scores, rows)."""
    size, n_rows = terms.shape
    n_scores = len(inverse) // size
    leverage = np.empty((n_scores, n_scores, n_rows))
    for first in range(n_scores):
        for second in range(first + 1):
            block = inverse[first * size : (first + 1) * size, second * size : (second + 1) * size]
            leverage[first, second] = leverage[second, first] = np.einsum("tn,tn->n", block @ terms, terms)
    return leverage


def _group_sums(values: Floats, groups: Ints) -> Floats:
    return np.array([np.bincount(groups, row)[groups] for row in values])


def cross_validate(
    rows: Expanded,
    family: Family,
    penalty: Floats,
    groups: Ints,
    seed: int,
    fit: Callable[[Objective], Floats],
) -> Floats:
    """Each row's scores from a fit without its fold. Folds are stratified and keep groups whole."""
    _, first_rows = np.unique(groups, return_index=True)
    order = np.lexsort((priorities(np.arange(len(first_rows)), seed), rows.labels[first_rows]))
    folds = (np.argsort(order) % N_FOLDS)[groups]
    scores = np.zeros((family.n_scores, len(groups)))
    for fold in np.unique(folds):
        held = folds == fold
        if not held.all():
            rest = replace(rows, weights=rows.weights * ~held)
            scores[:, held] = rows.scores(fit(Objective.of(rest, family, penalty)))[:, held]
    return scores


def mean_and_error(values: Floats, weights: Floats, groups: Ints) -> tuple[float, float | None]:
    """A weighted mean and its standard error, with each group as one observation."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    by_group = np.bincount(groups, shares * (values - mean))
    count = len(by_group)
    return mean, float(np.sqrt(by_group @ by_group * count / (count - 1))) if count > 1 else None
