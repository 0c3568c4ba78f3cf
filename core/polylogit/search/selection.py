"""The search: climb the degrees, tune each, and keep the simplest model that is not clearly beaten."""

import math
from collections.abc import Callable, Sequence

from polylogit.report import Candidate
from polylogit.search.space import Choice, Space
from polylogit.search.trials import Trial, Trials

_LADDERS: dict[str, Sequence[object]] = {
    "scaling": ["standard", "bounded"],
    "degree_penalty": [1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0],
    "interaction_penalty": [1.0, 5.0, 25.0, 125.0, 1000.0],
    "category_products": [False, True],
}
_PENALTIES = ["C", "interaction_penalty"]
# Most options first have an effect at degree 2, so they are all tried there.
_TUNED_AT = {1: ["C", "scaling"], 2: [*_PENALTIES, "scaling", "category_products", "degree_penalty", "C"]}
_TUNED_LAST = ["scaling", "C", "degree_penalty", "interaction_penalty", "category_products"]

_PATIENCE = 2  # degrees in a row that may gain nothing: odd and even degrees see different shapes
_OPTIMISM_CHARGE = 0.25
_LEAST_SHARE = 0.001  # of the loss, that any change must gain
_STEP_NATS = 0.1  # of summed loss, that a step along a ladder must gain
_DEGREE_NATS = 3.0  # and that a higher degree must gain: held-out labels 20 times as likely
_DEGREE_ERRORS = 0.5  # standard errors of its gain, likewise


def select(space: Space, progress: Callable[[float], None]) -> tuple[Choice, tuple[Candidate, ...]]:
    start = space.start
    if not (space.is_open("degree", start.form) or space.is_open("C", start.form)):
        return start, ()
    trials = Trials(space, progress)
    best = _tune(trials, trials.first(), _TUNED_AT[1])
    if space.is_open("degree", start.form):
        best = _tune(trials, _descend(trials, _climb(trials, best)), _TUNED_LAST)
    return best.choice, tuple(_candidate(trial, trial is best) for trial in trials.done.values())


def _climb(trials: Trials, best: Trial) -> Trial:
    latest = best
    while (misses := latest.choice.form.degree - best.choice.form.degree) < _PATIENCE:
        choices = _openings(trials, latest.choice, misses)
        if misses and not trials.is_cheap(choices[0].form):
            break
        openings = [trial for choice in choices if (trial := trials.run(choice, latest))]
        if not openings:
            break
        latest = _tune(trials, min(openings, key=_risk), ["degree_penalty"])
        if latest.loss < best.loss or trials.is_cheap(latest.choice.form):
            latest = _tune(trials, latest, _TUNED_AT.get(latest.choice.form.degree, _PENALTIES))
        if _earns_its_degree(trials, latest, best):
            best = latest
    return best


def _descend(trials: Trials, best: Trial) -> Trial:
    """A degree may have been credited with what another option gained on the way."""
    while best.choice.form.degree > 1:
        lower = trials.run(best.choice.but(degree=best.choice.form.degree - 1), best)
        if lower is None or _earns_its_degree(trials, best, lower):
            break
        best = lower
    return best


def _earns_its_degree(trials: Trials, higher: Trial, lower: Trial) -> bool:
    gain, error = trials.gain(higher, over=lower)
    return gain > max(_DEGREE_ERRORS * error, _LEAST_SHARE * lower.loss, _DEGREE_NATS / len(trials.sample))


def _risk(trial: Trial) -> float:
    """The out-of-sample loss, plus a margin for luck.

    Of many candidates, the one with the least loss tends to be a flexible one that was lucky. That shows
    in a loss that rests on few rows, and in a wide gap between the losses in and out of sample.
    """
    return trial.loss + (trial.std_error or 0.0) + _OPTIMISM_CHARGE * trial.optimism


def _openings(trials: Trials, latest: Choice, misses: int) -> list[Choice]:
    """Where to begin at the next degree."""
    higher = latest.but(degree=latest.form.degree + 1)

    def with_open(**values: float) -> Choice:
        return higher.but(
            **{name: value for name, value in values.items() if trials.space.is_open(name, higher.form)}
        )

    if higher.form.degree == 2:
        return [with_open(degree_penalty=3.0)]
    if not misses:
        return [higher]
    # Tuning a useless degree penalises its terms away, and would hide the next degree's with them.
    C = max(higher.shrinkage.C, trials.c_ladder[len(trials.c_ladder) // 2 - 2])
    return [higher, with_open(degree_penalty=1.0, interaction_penalty=1.0, C=C)]


def _tune(trials: Trials, best: Trial, names: Sequence[str]) -> Trial:
    """Walks each open option up its ladder, or else down, for as long as that pays."""
    for name in names:
        if trials.space.is_open(name, best.choice.form):
            ladder: Sequence[object] = trials.c_ladder if name == "C" else _LADDERS[name]
            rung = ladder.index(best.choice.values[name])
            above = _walk(trials, best, name, ladder[rung + 1 :])
            best = above if above is not best else _walk(trials, best, name, ladder[:rung][::-1])
    return best


def _walk(trials: Trials, best: Trial, name: str, values: Sequence[object]) -> Trial:
    for value in values:
        trial = trials.run(best.choice.but(**{name: value}), best)
        least_gain = max(_LEAST_SHARE * best.loss, _STEP_NATS / len(trials.sample))
        if trial is None or _risk(best) - _risk(trial) < least_gain:
            break
        best = trial
    return best


def _candidate(trial: Trial, chosen: bool) -> Candidate:
    form, shrinkage = trial.choice.form, trial.choice.shrinkage
    return Candidate(
        degree=form.degree,
        C=shrinkage.C if math.isfinite(shrinkage.C) else None,
        scaling=form.scaling,
        degree_penalty=shrinkage.degree_penalty,
        interaction_penalty=shrinkage.interaction_penalty,
        category_products=form.category_products,
        n_terms=trial.n_terms,
        log_loss=trial.loss,
        std_error=trial.std_error,
        chosen=chosen,
    )
