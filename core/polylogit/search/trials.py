"""Scoring one candidate after another on a sample, within a budget of work."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from polylogit.arrays import Floats
from polylogit.families import family_for
from polylogit.fitting.design import Expanded
from polylogit.fitting.loss import Objective
from polylogit.fitting.problem import Form, Problem
from polylogit.fitting.solving import rough_goal
from polylogit.preparation.sample import Sample
from polylogit.search import effort
from polylogit.search.space import Choice, Space
from polylogit.search.validation import cross_validate, leave_one_out, mean_and_error
from polylogit.solvers import dual
from polylogit.solvers.lbfgs import lbfgs
from polylogit.solvers.newton import newton

_LEAST_TRIALS = 5  # no trial may take more than one such share of the budget
_COMFORTABLE_TRIALS = 20
_CHEAP_TRIALS = 50
_LEAST_ROWS = 2_000
_PRECISION = 0.002  # nats of summed loss
_NO_PENALTY_C = 1e4  # stands in for no penalty, so that a separable sample still has an optimum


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
        self._weights = self.sample.batch.reweighted(space.prepared.class_weights).weights
        self._problem = lru_cache(maxsize=2)(self._expand)
        # Where earlier trials ended is where similar ones start.
        self._thetas: dict[Choice, dict[tuple[int, ...], Floats]] = {}
        self._hessians: dict[Form, Floats] = {}

    def first(self) -> Trial:
        """The plainest choice, whatever it costs."""
        return self._score(self.space.start, None)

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
        if n_rows * n_terms > effort.MAX_CELLS:
            return math.inf
        return effort.trial_work(n_rows, n_terms, self._family.n_scores)

    def _affordable_sample(self) -> Sample:
        """As many rows as leave room for a good number of trials, at degree 2 if that can be had."""
        sample, first = self.space.prepared.sample, self.space.start.form
        forms = [replace(first, degree=2), first] if self.space.is_open("degree", first) else [first]
        for form in forms:
            size = len(sample)
            while size > _LEAST_ROWS and self._work(form, size) > self._budget / _COMFORTABLE_TRIALS:
                size = max(size * 3 // 4, _LEAST_ROWS)
            if self._work(form, size) <= self._budget / _LEAST_TRIALS:
                return sample.thinned(size)
        return sample.thinned(min(_LEAST_ROWS, effort.MAX_CELLS // self._n_terms(first)))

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
        problem = self._problem(choice.form).penalised(
            choice.shrinkage if math.inf > choice.shrinkage.C else replace(choice.shrinkage, C=_NO_PENALTY_C)
        )
        rows, objective, groups = problem.rows, problem.objective, self.sample.groups
        assert rows is not None
        if effort.needs_folds(len(groups), self._n_terms(choice.form), self._family.n_scores):
            held_out = cross_validate(
                rows, self._family, objective.penalty, groups, self.sample.seed, _fit_fold
            )
            return rows.scores(_fit_fold(objective)), held_out
        if dual.is_worthwhile(*rows.terms.shape):
            return self._scores_in_dual(rows, objective.penalty)
        terms = [(), *problem.basis.polynomial.terms]
        known = self._thetas.get(near.choice, {}) if near else {}
        absent = np.zeros(self._family.n_scores)
        start = np.array([known.get(term, absent) for term in terms]).T
        theta = newton(
            objective, start, rough_goal(objective, _PRECISION), self._hessians.get(choice.form)
        ).theta
        held_out, hessian = leave_one_out(rows, objective, theta, groups)
        self._thetas[choice], self._hessians = dict(zip(terms, theta.T, strict=True)), {choice.form: hessian}
        return rows.scores(theta), held_out

    def _scores_in_dual(self, rows: Expanded, penalty: Floats) -> tuple[Floats, Floats]:
        reduced = dual.Dual.of(rows, penalty)
        objective = Objective.of(reduced.rows, self._family, reduced.penalty)
        theta = newton(objective, np.zeros(objective.shape), rough_goal(objective, _PRECISION)).theta
        return reduced.rows.scores(theta), leave_one_out(reduced.rows, objective, theta, self.sample.groups)[
            0
        ]


def _fit_fold(objective: Objective) -> Floats:
    goal = replace(rough_goal(objective, _PRECISION), max_iter=effort.LBFGS_STEPS)
    return lbfgs(objective, np.zeros(objective.shape), goal).theta
