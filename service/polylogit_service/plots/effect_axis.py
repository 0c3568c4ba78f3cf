"""Where an effect's values or levels lie along the axis, and what is written beneath them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from polylogit.arrays import Floats, Ints
from polylogit.results.effects.reading import Effect
from polylogit_service.plots.text import Lettering

_TAIL = 0.005  # of the rows, left out at each end, where a few outliers would set both axes
_STRIDES = {"M": (1, 2, 3, 6, 12), "h": (1, 2, 3, 6, 12, 24)}
_DATE_FORMS = {"Y": "%Y", "M": "%b\n%Y", "D": "%d %b\n%Y", "h": "%H:%M\n%d %b", "m": "%H:%M", "s": "%H:%M:%S"}


@dataclass(frozen=True, eq=False)
class EffectAxis:
    """The effect's points at the indexes `shown` lie at `places`, which like `ticks` run from 0 to 1.

    `sentinel` is the index of a value such as 999999, which is set apart like a missing one.
    """

    title: str
    shown: Ints
    places: Floats
    ticks: Floats
    labels: list[str]
    has_levels: bool = False
    sentinel: int | None = None


def effect_axis(effect: Effect, lettering: Lettering, width: int) -> EffectAxis:
    """`width` is the number of characters that fit beneath the plot."""
    name = lettering.name(effect.feature, width - 4)
    if effect.type in ("category", "boolean"):
        return _levels(effect, name, lettering, width)
    shown, is_date = _without_tails(effect), effect.type == "date"
    x = np.array(effect.x, "datetime64[s]" if is_date else None).astype(np.float64)
    shown, sentinel = (shown, None) if is_date else _without_sentinel(x, effect.share, shown)
    x = x[shown]
    low, high, most = float(x[0]), float(x[-1]), max(width // 9, 4)
    if low == high:
        return EffectAxis(name, shown, np.array([0.5]), np.array([0.5]), [str(effect.x[shown[0]])])
    log_from = None if is_date else effect.log_from
    if log_from and sentinel is not None and max(-low, high) < 30 * log_from:  # only the sentinel was skewed
        log_from = None

    def place(values: Floats) -> Floats:
        along = np.append([low, high], values)
        along = np.arcsinh(along / log_from) if log_from else along
        return np.asarray((along[2:] - along[0]) / (along[1] - along[0]))

    if is_date:
        ticks, labels = _date_ticks(low, high, most)
    else:
        ticks = _log_ticks(low, high, log_from, place, most) if log_from else _even_ticks(x, most)
        labels = _spelt(ticks)
    title = name + " (log scale)" * bool(log_from)
    return EffectAxis(title, shown, place(x), place(ticks), labels, sentinel=sentinel)


def _levels(effect: Effect, name: str, lettering: Lettering, width: int) -> EffectAxis:
    """The commonest, in their own order."""
    assert effect.share is not None
    shown = np.sort(np.argsort(-effect.share, kind="stable")[: width // 3])
    if len(shown) < len(effect.x):
        name += f" ({len(shown)} commonest)"
    places = (np.arange(len(shown)) + 0.5) / len(shown)
    labels = [lettering.name(effect.x[index], min(width // 2, 28)) for index in shown]
    return EffectAxis(name, shown, places, places, labels, has_levels=True)


def _without_tails(effect: Effect) -> Ints:
    if effect.share is not None:
        shares = effect.share / effect.share.sum()
        shown = np.flatnonzero((shares.cumsum() >= _TAIL) & (shares[::-1].cumsum()[::-1] >= _TAIL))
        if len(shown) > 1:
            return shown
    return np.arange(len(effect.x))


def _without_sentinel(x: Floats, share: Floats | None, shown: Ints) -> tuple[Ints, int | None]:
    """A sentinel lies at one end, twenty times further from the other values than those are spread."""
    if share is not None and len(taken := shown[share[shown] > 0]) > 3:
        for end, rest in ((taken[-1], taken[:-1]), (taken[0], taken[1:])):
            if np.abs(x[rest] - x[end]).min() > 20 * np.ptp(x[rest]):
                return np.arange(rest[0], rest[-1] + 1), int(end)
    return shown, None


def _even_ticks(x: Floats, most: int) -> Floats:
    locator = MaxNLocator(most + 3, steps=[1, 2, 5, 10], integer=not (x % 1).any())
    ticks, slack = np.array(locator.tick_values(x[0], x[-1])), 0.02 * (x[-1] - x[0])
    ticks = ticks[(ticks >= x[0] - slack) & (ticks <= x[-1] + slack)]
    is_crowded = sum(len(label) + 2 for label in _spelt(ticks)) > 8 * most
    return np.asarray(ticks[::2] if is_crowded else ticks)


def _log_ticks(
    low: float, high: float, log_from: float, place: Callable[[Floats], Floats], most: int
) -> Floats:
    """Zero, then powers of ten, then their threefolds, each where there is still room."""
    powers = 10.0 ** np.arange(np.floor(np.log10(max(-low, high))), np.floor(np.log10(log_from)) - 1, -1)
    candidates = np.concatenate([[0.0], powers, -powers, 3 * powers, -3 * powers])
    kept: dict[float, float] = {}
    for tick, at in zip(candidates.tolist(), place(candidates).tolist(), strict=True):
        if -0.02 <= at <= 1.02 and all(abs(at - other) > 0.75 / most for other in kept.values()):
            kept[tick] = at
    return np.array(sorted(kept))


def _date_ticks(low: float, high: float, most: int) -> tuple[Floats, list[str]]:
    """In seconds since 1970, at the starts of the longest unit of time that has a few in the range."""
    for unit in _DATE_FORMS:
        first, last = np.array([low - 1, high], "int64").astype("datetime64[s]").astype(f"datetime64[{unit}]")
        starts = np.arange(first + 1, last + 1)
        if len(starts) >= 2 + (unit != "Y"):
            break
    least = len(starts) / most
    stride = next((each for each in _STRIDES.get(unit, (1, 2, 5, 10, 20, 30, 50)) if each >= least), 100)
    starts = starts[starts.astype(int) % stride == 0].astype("datetime64[s]")
    return starts.astype(np.float64), [format(start, _DATE_FORMS[unit]) for start in starts.tolist()]


def _spelt(ticks: Floats) -> list[str]:
    """With separators of thousands, unless they could be years."""
    separator = "," if np.abs(ticks).max(initial=0) >= 10_000 else ""
    return [f"{tick + 0.0:{separator}.12g}".replace("-", "−") for tick in ticks.tolist()]
