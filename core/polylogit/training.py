"""From a table to a model: prepare, search, solve, diagnose and report."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from polylogit.arrays import Floats
from polylogit.basis.monotone import directions, monotone_notices, term_signs
from polylogit.deferred import later
from polylogit.dependence import Dependence
from polylogit.errors import InvalidInput, Notice
from polylogit.glm.problem import Problem
from polylogit.glm.signs import solve_with_signs
from polylogit.glm.solvers.descent import Solution
from polylogit.glm.solving import choose_solver, solve
from polylogit.glm.threads import THREADED_FROM_TERMS, one_thread
from polylogit.limits import Limits
from polylogit.model import Model
from polylogit.options import Options
from polylogit.preparation.pipeline import Prepared, prepare
from polylogit.preparation.sample import Sample
from polylogit.preparation.steering import steered
from polylogit.progress import Progress, shown
from polylogit.results.assessment import assess
from polylogit.results.drift.profile import profile
from polylogit.results.effects.covariance import Covariance, SampledRows
from polylogit.results.effects.partial_dependence import partial_dependence
from polylogit.results.fit_checks import diagnose
from polylogit.results.leakage import check_leakage
from polylogit.results.standard_errors import with_standard_errors
from polylogit.selection.held_out import validate
from polylogit.selection.search import select
from polylogit.selection.space import Space
from polylogit.table.blocks import InMemory, Streamed
from polylogit.table.columns import Column, Table
from polylogit.table.conversion import as_column, as_table
from polylogit.table.frames import check_indexes

_NEWTON_GAVE_WAY = Notice("solver_changed", "Newton's Hessian would not fit in memory, so L-BFGS was used.")


def fit(
    X: Any,
    y: Any = None,
    *,
    columns: Any = None,
    target: str | None = None,
    report: bool = False,
    progress: Progress | bool = False,
    **options: Any,
) -> Model:
    """Fits a model to an array, a data frame, or a list of lists or of dicts.

    The labels are `y` or the column `target`. `options` are the fields of `Options`. With `report`, the model
    also carries the metrics, validation and importance that the service answers with. `progress` is True
    for a bar, or a function of the stage's name and the share that is done.
    """
    check_indexes(X, y=y, sample_weight=options.get("sample_weight"))
    labels = None if y is None else as_column(y)
    table, chosen = as_table(X, columns), Options.of(options)
    with shown(progress) as tell:
        return train(table, chosen, y=labels, target=target, report=report, progress=tell)


def train(
    data: Table | Streamed[Table],
    options: Options,
    *,
    y: Column | None = None,
    target: str | None = None,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
    progress: Progress | None = None,
    report: bool = True,
) -> Model:
    """`progress` is told each stage's name and the share of the work that is done."""
    tell = progress or (lambda stage, share: None)
    if isinstance(data, Streamed) and not isinstance(options.sample_weight, str | None):
        raise InvalidInput("invalid_option", "sample_weight must name a column of the dataset.")
    with ExitStack() as threads:
        threads.enter_context(one_thread())
        tell("reading", 0.0)
        prepared = prepare(InMemory(data) if isinstance(data, Table) else data, y, target, options, limits)
        options = steered(options, prepared)
        space = Space(prepared, options, limits)
        choice, candidates = select(space, lambda share: tell("searching", 0.1 + 0.5 * share))

        tell("fitting", 0.6)
        basis = space.basis(choice.form)
        if basis.n_terms >= THREADED_FROM_TERMS:
            threads.close()
        problem = Problem.of(prepared, basis, conditioned=options.solver != "gradient_descent")
        problem = problem.penalised(space.penalty(choice))
        resolved = space.resolved(choice, choose_solver(problem, options.solver))
        signs = term_signs(basis, directions(prepared.features, options, prepared.rule))
        problem, solution, held = solve_with_signs(
            problem, signs, partial(solve, sample=prepared.sample, options=resolved)
        )
        model = _model(prepared, problem, solution, resolved)
        warnings = [_NEWTON_GAVE_WAY] if options.solver == "newton" != resolved.solver else []
        model = replace(model, warnings=(*model.warnings, *monotone_notices(basis, resolved, held)))
        findings = None
        if report:
            tell("validating", 0.85)
            held_out = validate(space, problem, solution, resolved)
            findings, notices = assess(model, prepared, held_out, candidates)
            findings = with_standard_errors(findings, model, prepared, problem, solution.theta)
            warnings += notices + check_leakage(prepared)
        model = replace(model, report=findings, warnings=(*model.warnings, *warnings))
        find = partial(_dependence, model, prepared.sample, SampledRows.of(prepared), space.penalty(choice))
        describe = partial(profile, model, prepared.sample)
        if report:
            return replace(model, dependence=find(), profile=describe())
        return replace(model, dependence=later(find), profile=later(describe))


def _dependence(model: Model, sample: Sample, sampled: SampledRows, penalty: Floats) -> Dependence:
    with one_thread():
        return partial_dependence(model, sample, Covariance.of(model, sampled, penalty).variances)


def _model(prepared: Prepared, problem: Problem, solution: Solution, options: Options) -> Model:
    converged, notices = diagnose(prepared, problem, solution, options)
    offset, scale = problem.moments.as_fitted(problem.basis)
    return Model(
        classes=prepared.classes,
        basis=problem.basis,
        rule=prepared.rule,
        dropped=prepared.dropped,
        layout=prepared.layout,
        penalised=options.penalty != "none",
        reweighted=prepared.class_weights is not None,
        options=options.record(),
        tags=options.tags and dict(options.tags),
        theta=prepared.rule.orient(problem.as_fitted(solution.theta)),
        term_offset=offset,
        term_scale=scale,
        term_mean=problem.moments.mean,
        n_rows=prepared.n_rows,
        n_unlabelled=prepared.n_unlabelled,
        n_incomplete=prepared.n_incomplete,
        converged=converged,
        iterations=solution.iterations,
        warnings=(*prepared.warnings, *notices),
    )
