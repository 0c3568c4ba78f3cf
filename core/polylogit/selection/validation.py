"""Scores for rows as if they had been left out of the fit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polylogit.arrays import Floats, Ints, chunks
from polylogit.glm.design import Expanded
from polylogit.glm.families import Family
from polylogit.glm.posterior import LaplacePosterior
from polylogit.preparation.draws import priorities

N_FOLDS = 5

_MAX_LEVERAGE = 1 - 1e-9


def leave_one_out(
    rows: Expanded, posterior: LaplacePosterior, groups: Ints, uncertainty: Floats | None = None
) -> Floats:
    """Each row's scores after one Newton step from the optimum with its group removed.

    This is approximate leave-one-out (Rad and Maleki, 2020). With hᵢ = tᵢᵀ H⁻¹ tᵢ, and the group's summed
    residual r and curvature V, the scores move by (I - hᵢ V)⁻¹ hᵢ r. Rows in a group have the same terms.
    `rows` may be a sample of those that were fitted. Where the rows also set the penalties, leaving one out
    moves θ further, as if H⁻¹ were larger by swayᵀ uncertainty.
    """
    family = posterior.objective.family
    inverse: Floats = posterior.covariance.astype(posterior.precision)
    terms = rows.scaled_terms(posterior.precision)
    scores = rows.scores(posterior.theta)
    residuals = _group_sums(family.loss(scores, rows.labels)[1] * rows.weights, groups)
    (weights,) = _group_sums(rows.weights[None], groups)
    for part in chunks(len(groups), max(len(inverse), family.n_scores**2)):
        leverage = _leverage(terms[:, part], inverse) * _MAX_LEVERAGE
        pull = np.einsum("abn,bn->an", leverage, residuals[:, part])
        if uncertainty is not None:
            projected = (uncertainty.reshape(-1, len(terms)) @ terms[:, part]).reshape(
                len(uncertainty), family.n_scores, -1
            )
            pull += np.einsum("kan,kn->an", projected, np.einsum("kbn,bn->kn", projected, residuals[:, part]))
        scores[:, part] += _shift(leverage, family.curvature(scores[:, part]) * weights[part], pull)
    return scores


def _leverage(terms: Floats, inverse: Floats) -> Floats:
    """Of shape (n_scores, n_scores, rows)."""
    size, n_rows = terms.shape
    n_scores = len(inverse) // size
    leverage = np.empty((n_scores, n_scores, n_rows))
    for score in range(n_scores):
        own = slice(score * size, (score + 1) * size)
        solved = (inverse[own.start :, own] @ terms).reshape(-1, size, n_rows)
        leverage[score, score:] = leverage[score:, score] = np.einsum("stn,tn->sn", solved, terms)
    return leverage


def _shift(leverage: Floats, curvature: Floats, pull: Floats) -> Floats:
    if len(pull) == 1:
        return np.asarray(pull / np.maximum(1 - leverage[0] * curvature[0], 1 - _MAX_LEVERAGE))
    leverage, curvature = (np.ascontiguousarray(array.transpose(2, 0, 1)) for array in (leverage, curvature))
    return np.linalg.solve(np.eye(len(pull)) - leverage @ curvature, pull.T[:, :, None])[:, :, 0].T


def _group_sums(values: Floats, groups: Ints) -> Floats:
    return np.array([np.bincount(groups, row)[groups] for row in values])


def cross_validate(
    rows: Expanded, family: Family, groups: Ints, seed: int, fit: Callable[[Expanded], Floats]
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
            scores[:, held] = rows.scores(fit(rest))[:, held]
    return scores


def mean_and_error(values: Floats, weights: Floats, groups: Ints) -> tuple[float, float | None]:
    """A weighted mean and its standard error, with each group as one observation."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    by_group = np.bincount(groups, shares * (values - mean))
    count = len(by_group)
    return mean, float(np.sqrt(by_group @ by_group * count / (count - 1))) if count > 1 else None
