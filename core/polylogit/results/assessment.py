"""The report on a fitted model: metrics in and out of sample, importance and standard errors."""

from dataclasses import replace

import numpy as np

from polylogit.arrays import Floats
from polylogit.fitted import FittedModel
from polylogit.glm.design import Expanded
from polylogit.glm.objective import Objective
from polylogit.glm.posterior import ApproximateFit, LaplacePosterior
from polylogit.glm.problem import Problem
from polylogit.glm.solvers.cholesky import Cholesky
from polylogit.glm.solvers.descent import Solution
from polylogit.glm.solving import NEWTON_UNKNOWNS, in_dual, n_unknowns, solve
from polylogit.options import Options
from polylogit.preparation.sample import Sample
from polylogit.report import Candidate, Report, Scores, ThresholdOutcome, Validation
from polylogit.results.coefficients import unit_conversion
from polylogit.results.explanation import importance
from polylogit.results.metrics import Scored, baseline_metrics, dataset_metrics, plain
from polylogit.selection.evidence import penalty_uncertainty
from polylogit.selection.space import Space
from polylogit.selection.validation import N_FOLDS, cross_validate, leave_one_out, mean_and_error

_VALIDATION_CELLS = 2**24
_IMPORTANCE_CELLS = 2**22
_THRESHOLDS = np.arange(1, 100) / 100


def assess(
    model: FittedModel,
    space: Space,
    problem: Problem,
    solution: Solution,
    options: Options,
    candidates: tuple[Candidate, ...],
) -> Report:
    prepared = space.prepared
    train, test, sample = prepared.train, prepared.test, prepared.sample
    scores = Scores(
        train=dataset_metrics(model, train.blocks, train.survey),
        validation=_validate(model, space, problem, solution, options, used_for_selection=bool(candidates)),
        test=dataset_metrics(model, test.blocks, test.survey) if test else None,
        baseline=baseline_metrics(model, prepared.class_totals),
    )
    ranked = importance(model, sample.thinned(_IMPORTANCE_CELLS // model.theta.size).batch)
    has_valid_errors = (
        options.penalty == "none"
        and model.converged
        and not candidates
        and prepared.class_weights is None
        and bool((train.survey.weights == 1).all())
        and all(notice.code != "collinear" for notice in model.warnings)
        and np.prod(problem.objective.shape) <= NEWTON_UNKNOWNS
    )
    return Report(
        scores, candidates, ranked, _std_errors(model, problem, solution) if has_valid_errors else None
    )


def _validate(
    model: FittedModel,
    space: Space,
    problem: Problem,
    solution: Solution,
    options: Options,
    used_for_selection: bool,
) -> Validation:
    sample = space.prepared.sample
    if problem.rows is None:
        sample = sample.thinned(_VALIDATION_CELLS // model.n_terms)
    scores, method = _held_out_scores(model, sample, problem, solution, options, space.tunes_columns)
    if sample.expansion > 1:
        method += f" on a sample of {len(sample):,} rows"
    if sample.n_groups < len(sample):
        method += ", identical rows held out together"
    batch = sample.batch
    scored = Scored(
        model,
        model.rule.orient(problem.objective.family.to_classes(scores)),
        batch.labels,
        batch.weights,
    )
    outcomes = []
    if len(model.classes) == 2:
        positive = model.rule.positive
        probabilities = model.link(scored.scores)[positive]
        for threshold in _THRESHOLDS.tolist():
            predicted = np.where(probabilities >= threshold, positive, 1 - positive)
            outcomes.append(ThresholdOutcome(threshold, plain(scored.confusion(predicted))))
    return Validation(
        **vars(scored.metrics()),
        method=method,
        std_error=mean_and_error(scored.losses(), batch.weights, sample.groups)[1],
        used_for_selection=used_for_selection,
        thresholds=tuple(outcomes),
    )


def _held_out_scores(
    model: FittedModel,
    sample: Sample,
    problem: Problem,
    solution: Solution,
    options: Options,
    tuned_columns: bool,
) -> tuple[Floats, str]:
    objective, family = problem.objective, problem.objective.family
    if model.converged and n_unknowns(problem) <= NEWTON_UNKNOWNS:
        if in_dual(problem) and len(sample) == model.n_rows:
            fit = ApproximateFit.of(problem, nats=1e-12)
        else:
            # In a table too large to validate whole, no row matters enough to need the very latest Hessian.
            posterior = LaplacePosterior.at(
                objective, solution.theta, solution.hessian if sample.expansion > 1 else None
            )
            fit = ApproximateFit(problem, None, problem.on(sample.drawn), posterior)
        uncertainty = penalty_uncertainty(fit, sample) if tuned_columns else None
        return leave_one_out(fit.rows, fit.posterior, sample.groups, uncertainty), "approximate leave-one-out"

    is_gradient_descent = options.solver == "gradient_descent"
    options = replace(options, tol=max(options.tol, 0 if is_gradient_descent else 1e-6))

    def refit(rows: Expanded) -> Floats:
        fold = replace(problem, objective=Objective.of(rows, family, objective.penalty), rows=rows)
        return solve(fold, None, options).theta

    scores = cross_validate(problem.on(sample.batch), family, sample.groups, sample.seed, refit)
    return scores, f"{N_FOLDS}-fold cross-validation"


def _std_errors(model: FittedModel, problem: Problem, solution: Solution) -> tuple[tuple[float, ...], ...]:
    """From the inverse of the observed information, in the units and reference class of the report."""
    objective, scaler = problem.objective, problem.scaler
    hessian = objective.evaluate(solution.theta, np.float64).hessian
    assert hessian is not None
    n_scores, size = objective.shape
    covariance = Cholesky.of(hessian, objective.ridge).inverse().reshape(n_scores, size, n_scores, size)
    intercepts, weights = scaler.fold(np.eye(size))
    to_units = unit_conversion(model)[1] @ np.column_stack([intercepts, weights]).T
    by_class = objective.family.to_classes(np.eye(n_scores))
    errors = []
    for contrast in by_class if n_scores == 1 else by_class[1:] - by_class[0]:
        own = np.einsum("a,aibj,b->ij", contrast, covariance, contrast) / objective.total_weight
        errors.append(tuple(np.sqrt(np.einsum("ti,ti->t", to_units @ own, to_units)).tolist()))
    return tuple(errors)
