"""Scoring one candidate after another on a sample, within a budget of work."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from polylogit.arrays import Floats
from polylogit.families import family_for
from polylogit.fitting.design import Expanded
from polylogit.fitting.loss import Objective
from polylogit.fitting.problem import Form, Problem
from polylogit.fitting.solving import in_dual, rough_goal
from polylogit.preparation.sample import Sample
from polylogit.search import effort
from polylogit.search.space import Choice, Space
from polylogit.search.validation import (
    PRECISION,
    cross_validate,
    leave_one_out,
    leave_one_out_in_dual,
    mean_and_error,
)
from polylogit.solvers.lbfgs import lbfgs
from polylogit.solvers.newton import newton

_LEAST_TRIALS = 5  # no trial may take more than one such share of the budget
_COMFORTABLE_TRIALS = 20
_CHEAP_TRIALS = 50
_LEAST_ROWS = 2_000
_FIRST_SCORE_VARIANCE = 25  # C × terms, as the penalty expects it


@dataclass(frozen=True, eq=False)
class Trial:
    choice: Choice
    n_terms: int
    losses: Floats  # of each row, out of sample
    loss: float
    std_error: float | None
    optimism: float  # how much lower the loss is in sample


class Trials:
    def __init__(self, space: Space, progress: Callable[[float], None]) -> None:
        self.space = space
        self.done: dict[Choice, Trial] = {}
        self._progress = progress
        self._family = family_for(len(space.prepared.classes))
        self._budget = effort.budget(space.prepared.n_rows, self._family.n_scores)
        self._spent = 0.0
        self.sample = self._affordable_sample()
        # However wide the table, there is room to tune C.
        self._budget = max(self._budget, _LEAST_TRIALS * self._work(space.start.form, len(self.sample)))
        self._weights = self.sample.batch.reweighted(space.prepared.class_weights).weights
        self.c_ladder = _c_ladder(float(self._weights.mean()))
        self._problem = lru_cache(maxsize=2)(self._expand)
        # Where earlier trials ended is where similar ones start.
        self._thetas: dict[Choice, dict[tuple[int, ...], Floats]] = {}
        self._hessians: dict[Form, Floats] = {}

    def first(self) -> Trial:
        """The plainest choice. With many terms C starts lower, where the loss still responds to it."""
        start = self.space.start
        if self.space.is_open("C", start.form):
            decades = max(round(math.log10(self._n_terms(start.form) / _FIRST_SCORE_VARIANCE)), 0)
            start = start.but(C=self.c_ladder[max(len(self.c_ladder) // 2 - 2 * decades, 0)])
        return self._score(start, None)

    def run(self, choice: Choice, near: Trial) -> Trial | None:
        """None if the choice is past the limits or the budget."""
        choice = self.space.plainest(choice)
        if choice in self.done:
            return self.done[choice]
        affordable = min(self._budget / _LEAST_TRIALS, self._budget - self._spent)
        if self.space.refusal(choice.form) or self._work(choice.form, len(self.sample)) > affordable:
            return None
        return self._score(choice, near)

    def is_cheap(self, form: Form) -> bool:
        """Whether trials of this form cost little enough to spend on a long shot."""
        return self._work(form, len(self.sample)) <= self._budget / _CHEAP_TRIALS

    def gain(self, trial: Trial, over: Trial) -> tuple[float, float]:
        """By how much one trial's loss is below another's, and the standard error of that."""
        gain, error = mean_and_error(over.losses - trial.losses, self._weights, self.sample.groups)
        return gain, error or 0.0

    def _n_terms(self, form: Form) -> int:
        return self.space.basis(form).polynomial.n_terms

    def _work(self, form: Form, n_rows: int) -> float:
        n_terms = self._n_terms(form)
        if n_rows * n_terms > effort.MAX_CELLS and n_terms > self._n_terms(self.space.start.form):
            return math.inf
        return effort.trial_work(n_rows, n_terms, self._family.n_scores)

    def _affordable_sample(self) -> Sample:
        """As many rows as leave room for a good number of trials, at degree 2 if that can be had."""
        sample, first = self.space.prepared.sample, self.space.start.form
        sample = sample.thinned(effort.MAX_CELLS // self._n_terms(first))
        forms = [replace(first, degree=2), first] if self.space.is_open("degree", first) else [first]
        for form in forms:
            size = len(sample)
            while size > _LEAST_ROWS and self._work(form, size) > self._budget / _COMFORTABLE_TRIALS:
                size = max(size * 3 // 4, _LEAST_ROWS)
            if self._work(form, size) <= self._budget / _LEAST_TRIALS:
                return sample.thinned(size)
        return sample.thinned(_LEAST_ROWS)

    def _expand(self, form: Form) -> Problem:
        class_weights = self.space.prepared.class_weights
        return Problem.expanded(self.sample.batch, self.space.basis(form), self._family, class_weights)

    def _score(self, choice: Choice, near: Trial | None) -> Trial:
        labels = self.sample.batch.labels
        fitted, held_out = (self._family.loss(scores, labels)[0] for scores in self._scores(choice, near))
        loss, error = mean_and_error(held_out, self._weights, self.sample.groups)
        optimism = loss - float(np.average(fitted, weights=self._weights))
        self.done[choice] = Trial(choice, self._n_terms(choice.form), held_out, loss, error, optimism)
        self._spent += self._work(choice.form, len(self.sample))
        self._progress(min(self._spent / self._budget, 1.0))
        return self.done[choice]

    def _scores(self, choice: Choice, near: Trial | None) -> tuple[Floats, Floats]:
        """The rows' scores in sample and out of sample."""
        # With no penalty, the weakest one stands in, so that a separable sample still has an optimum.
        C = self.c_ladder[-1] if math.isinf(choice.shrinkage.C) else choice.shrinkage.C
        problem = self._problem(choice.form).penalised(replace(choice.shrinkage, C=C))
        rows, objective, groups = problem.rows, problem.objective, self.sample.groups
        assert rows is not None
        if effort.needs_folds(len(groups), self._n_terms(choice.form), self._family.n_scores):
            fit = partial(_fit_without_hessian, objective)
            return rows.scores(fit(rows)), cross_validate(rows, self._family, groups, self.sample.seed, fit)
        if in_dual(problem):
            return leave_one_out_in_dual(rows, objective, groups)
        terms = [(), *problem.basis.polynomial.terms]
        known = self._thetas.get(near.choice, {}) if near else {}
        absent = np.zeros(self._family.n_scores)
        start = np.array([known.get(term, absent) for term in terms]).T
        goal = rough_goal(objective, PRECISION)
        theta = newton(objective, start, goal, self._hessians.get(choice.form)).theta
        held_out, hessian = leave_one_out(rows, objective, theta, groups)
        self._thetas[choice], self._hessians = dict(zip(terms, theta.T, strict=True)), {choice.form: hessian}
        return rows.scores(theta), held_out


def _c_ladder(mean_weight: float) -> list[float]:
    """1e-4, 3e-4, and so on to 1e4, for weights near 1. Tenfold weights act as a tenfold C."""
    shift = min(max(-round(math.log10(mean_weight)), -8), 11)
    return [float(f"{digit}e{power + shift}") for power in range(-4, 5) for digit in (1, 3)][:-1]


def _fit_without_hessian(like: Objective, rows: Expanded) -> Floats:
    objective = Objective.of(rows, like.family, like.penalty)
    goal = replace(rough_goal(objective, PRECISION), max_iter=effort.LBFGS_STEPS)
    return lbfgs(objective, np.zeros(objective.shape), goal).theta
