"""Warnings about a fit: separation, collinearity, and classes or terms that the rows cannot support."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from polylogit.arrays import Floats
from polylogit.data.dataset import Sums
from polylogit.encoding import Encoder
from polylogit.errors import Notice, listing
from polylogit.families import Family
from polylogit.fitting.design import Chunk
from polylogit.fitting.problem import Problem
from polylogit.fitting.solving import MAX_NEWTON_UNKNOWNS, choose_solver, solve
from polylogit.options import Options
from polylogit.preparation.pipeline import Prepared
from polylogit.solvers.cholesky import Cholesky, independent_rows
from polylogit.solvers.descent import Solution

_RARE_CLASS_ROWS = 5
_COLLINEAR = 1e-12  # the share of a term's variance that the others may leave unexplained
_RUNAWAY_STEP = 0.1
_MAX_CHECKED_COLUMNS = 2_000


def diagnose(
    prepared: Prepared, problem: Problem, solution: Solution, options: Options
) -> tuple[bool, list[Notice]]:
    """Whether the solution is the optimum, and what the user should know about it."""
    notices = _check_data(prepared, problem.basis.polynomial.n_terms)
    collinear = _check_columns(prepared, options.fit_intercept)
    converged = solution.converged
    if options.penalty == "none":
        reached = problem.objective.at(solution.theta).value
        theta = solution.theta
        if (options.solver, options.tol, converged) != ("newton", Options.tol, True):
            problem = Problem.of(prepared, problem.basis, conditioned=True)
            theta = solve(problem, None, Options(solver=choose_solver(problem, "newton"), max_iter=200)).theta
            # In tiny units the gradient is small everywhere.
            converged &= reached <= problem.objective.at(theta).value + max(options.tol, 1e-9) ** 0.5
        collinear = collinear or _check_terms(problem)
        if separation := _check_separation(problem, theta):
            return False, notices + separation + collinear
    return converged, notices + collinear + ([] if converged else [_not_converged(solution, options)])


def _check_data(prepared: Prepared, n_terms: int) -> list[Notice]:
    notices = []
    class_rows = prepared.sample.class_rows
    least = min(_RARE_CLASS_ROWS, class_rows.mean() / 2)
    if rare := [label for label, rows in zip(prepared.classes, class_rows, strict=True) if rows < least]:
        message = f"Too few rows to learn or validate {listing(rare)}: each has under {_RARE_CLASS_ROWS}."
        notices.append(Notice("rare_class", message))
    if constant := [column.name for column in prepared.dropped if column.reason == "constant"]:
        notices.append(
            Notice("constant_column", f"Left out for holding a single value: {listing(constant)}.")
        )
    if n_terms >= prepared.n_rows:
        message = (
            f"The model has {n_terms:,} terms for {prepared.n_rows:,} rows, enough to fit any labels; "
            "judge it by validation, not by the training metrics."
        )
        notices.append(Notice("more_terms_than_rows", message))
    return notices


def _check_columns(prepared: Prepared, centred: bool) -> list[Notice]:
    """Numeric columns that others determine, such as a copy or a total."""
    encoder = Encoder(prepared.features, "standard", centred)
    count, values = len(encoder.numbers), prepared.sample.drawn.values
    if not 1 < count < min(len(values), _MAX_CHECKED_COLUMNS):
        return []
    inputs = encoder.encode(values, np.empty((len(encoder.inputs), len(values))))[:count]
    return _collinear([encoder.numbers[index].name for index in _dependent(inputs @ inputs.T)])


def _check_terms(problem: Problem) -> list[Notice]:
    """Terms that others determine, which only matters with no penalty to settle their coefficients."""
    objective = problem.objective
    if np.prod(objective.shape) > MAX_NEWTON_UNKNOWNS:
        return []
    hessian = objective.at(np.zeros(objective.shape), np.float64).hessian
    assert hessian is not None
    first, size = int(not problem.scaler.constant), objective.shape[1]
    gram = hessian[first:size, first:size]
    terms = {index + first for index in (*_dependent(gram), *np.flatnonzero(gram.diagonal() == 0))}
    return _collinear(_columns_of(problem, sorted(terms - {0})))


def _dependent(gram: Floats) -> list[int]:
    """The variables that take part in a linear dependence."""
    varying = np.flatnonzero(gram.diagonal() > 0)
    if not len(varying):
        return []
    sizes = np.sqrt(gram.diagonal()[varying])
    root, order = independent_rows(gram[np.ix_(varying, varying)] / np.outer(sizes, sizes), _COLLINEAR)
    rank = len(root)
    if rank == len(order):
        return []
    explaining = np.abs(np.linalg.solve(root[:, :rank], root[:, rank:])).max(axis=1) > 1e-4
    return sorted(varying[[*np.array(order[:rank])[explaining], *order[rank:]]].tolist())


def _collinear(names: list[str]) -> list[Notice]:
    message = (
        f"Terms made from {listing(names)} duplicate or determine one another, so their coefficients "
        "share one effect and mean little apart. Predictions are sound."
    )
    return [Notice("collinear", message)] if names else []


def _check_separation(problem: Problem, theta: Floats) -> list[Notice]:
    """With no penalty, whether θ can grow for ever and only lower the loss.

    `theta` is where a solver came to rest. At an optimum, a further Newton step moves no score. Under
    separation it moves the separated rows' scores by about 1, however far they have already gone.
    """
    objective = problem.objective
    if objective.blocks.sum(partial(_misses, objective.family, theta))[0]:
        if np.prod(objective.shape) > MAX_NEWTON_UNKNOWNS:
            return []
        point = objective.at(theta, np.float64)
        assert point.hessian is not None
        theta = Cholesky.of(point.hessian, objective.ridge).solve(point.gradient.ravel()).reshape(theta.shape)
        if not objective.blocks.sum(partial(_moved, theta))[0]:
            return []
    sizes = np.abs(theta[:, 1:]).max(axis=0)
    leading = np.flatnonzero(sizes >= 0.1 * sizes.max())
    columns = listing(_columns_of(problem, (1 + leading[np.argsort(-sizes[leading])]).tolist()))
    message = (
        f"Some or all rows of a class are perfectly separated from the rest by {columns}, so the "
        "coefficients have no finite optimum and those probabilities are overconfident; use penalty l2."
    )
    return [Notice("separation", message)]


def _misses(family: Family, theta: Floats, block: Iterable[Chunk]) -> Sums:
    """Rows whose own class is not given more than half the probability."""
    losses = (family.loss(chunk.scores(theta), chunk.labels)[0] for chunk in block)
    return Sums([sum(np.count_nonzero(loss >= np.log(2) - 1e-9) for loss in losses)])


def _moved(step: Floats, block: Iterable[Chunk]) -> Sums:
    return Sums([sum(np.count_nonzero(np.abs(chunk.scores(step)) > _RUNAWAY_STEP) for chunk in block)])


def _columns_of(problem: Problem, terms: Iterable[int]) -> list[str]:
    """The columns in some terms, which count from 1."""
    encoder, factors = problem.basis.encoder, problem.basis.polynomial.terms
    names = (
        encoder.features[encoder.inputs[index].feature].name for term in terms for index in factors[term - 1]
    )
    return list(dict.fromkeys(names))


def _not_converged(solution: Solution, options: Options) -> Notice:
    if options.solver == "gradient_descent":
        remedy = "raise max_iter, change learning_rate or scaling, or choose another solver"
    elif solution.iterations < options.max_iter:
        remedy = "rounding allows no closer approach, so raise tol or strengthen the penalty"
    else:
        remedy = "raise max_iter or strengthen the penalty"
    message = f"The solver stopped short of the optimum after {solution.iterations:,} iterations; {remedy}."
    return Notice("not_converged", message)
