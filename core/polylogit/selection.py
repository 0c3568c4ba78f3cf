"""The search: climb the degrees, tune each a little, and keep the simplest model that is not clearly beaten."""

import math
from collections.abc import Callable

from polylogit.report import Candidate
from polylogit.space import Choice, Space
from polylogit.trials import Trial, Trials

_LADDERS = {
    "C": [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4],
    "degree_penalty": [1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0],
    "interaction_penalty": [1.0, 5.0, 25.0, 125.0, 1000.0],
    "scaling": ["standard", "bounded"],
    "category_products": [False, True],
}
P = dict(step=0.001, nats=0.2, z=0.5, dn=1.0, patience=2, dp=3.0, rounds=2, fin=True)


def select(space: Space, progress: Callable[[float], None]) -> tuple[Choice, tuple[Candidate, ...]]:
    start = space.start
    if not (space.is_open("degree", start.form) or space.is_open("C", start.form)):
        return start, ()
    trials = Trials(space, progress)
    first = trials.run(start)
    assert first is not None
    best = latest = _tune(trials, first, ["C", "scaling"])
    misses = 0
    while space.is_open("degree", start.form) and misses < P["patience"]:
        choice = latest.choice.but(degree=latest.choice.form.degree + 1)
        if choice.form.degree == 2 and space.is_open("degree_penalty", choice.form):
            choice = choice.but(degree_penalty=P["dp"])
        trial = trials.run(choice, latest)
        if trial is None:
            break
        names = ["degree_penalty", "C"]
        if choice.form.degree == 2:
            names = [
                "degree_penalty",
                "C",
                "interaction_penalty",
                "scaling",
                "category_products",
                "degree_penalty",
                "C",
            ]
        latest = _tune(trials, trial, names)
        gain, error = trials.gain(latest, best)
        if gain > max(P["z"] * error, P["step"] * best.loss, P["dn"] / len(trials.sample)):
            best, misses = latest, 0
        else:
            misses += 1
    if P["fin"]:
        best = _tune(trials, best, list(_LADDERS))
    return best.choice, tuple(_candidate(trial, trial is best) for trial in trials.done.values())


def _tune(trials: Trials, best: Trial, names: list[str]) -> Trial:
    for name in names:
        if not trials.space.is_open(name, best.choice.form):
            continue
        ladder = _LADDERS[name]
        rung = ladder.index({**vars(best.choice.form), **vars(best.choice.shrinkage)}[name])
        for rest in (ladder[rung + 1 :], ladder[:rung][::-1]):
            before = best
            for value in rest:
                trial = trials.run(best.choice.but(**{name: value}), best)
                if trial is None or best.loss - trial.loss < max(
                    best.loss * P["step"], P["nats"] / len(trials.sample)
                ):
                    break
                best = trial
            if best is not before:
                break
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
