"""The log-likelihood of an unpenalised fit, and the information criteria that follow from it."""

import math
from dataclasses import dataclass

from polylogit.fitted import FittedModel


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    """A weight counts as that many rows. AIC and BIC count the coefficients that were free to be fitted."""

    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None


def likelihood(model: FittedModel) -> Likelihood:
    """Empty unless the model is at the maximum of its likelihood, and has a report."""
    if model.report is None or model.penalised or model.reweighted or not model.converged:
        return Likelihood()
    metrics = model.report.metrics.train
    n_rows = sum(each.support for each in metrics.per_class)
    value = -metrics.log_loss * n_rows
    if any(notice.code == "collinear" for notice in model.warnings):
        return Likelihood(log_likelihood=value)
    n_free = (len(model.classes) - 1) * (int(model.theta[:, 1:].any(axis=0).sum()) + model.basis.intercept)
    return Likelihood(
        log_likelihood=value, aic=2 * n_free - 2 * value, bic=math.log(n_rows) * n_free - 2 * value
    )
