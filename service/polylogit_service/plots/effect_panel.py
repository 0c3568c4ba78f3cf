"""One column's effect: a curve in its band or a point for each level, above the rows' distribution."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from polylogit.arrays import Floats
from polylogit.results.effects.reading import Effect
from polylogit_service.plots.effect_axis import EffectAxis
from polylogit_service.plots.palette import MUTED, colour, marker

STRIP = 0.13  # of the panel's height, for the distribution
_BARS = "#b9c1cc"
_MISSING_PLACE = 1.17
_FEW_VALUES = 12
_WIDEST_HALF_BAR = 0.025


def draw_effect(axes: Axes, effect: Effect, axis: EffectAxis, slanted: bool) -> None:
    axes.axhline(0, color=MUTED, linewidth=0.6, linestyle=(0, (4, 3)), zorder=1)
    middle, low, high = (
        None if each is None else each[axis.shown] for each in (effect.effect, effect.low, effect.high)
    )
    assert middle is not None
    if axis.has_levels:
        _draw_points(axes, axis.places, middle, low, high, 0.6 / len(axis.places))
    else:
        _draw_curves(axes, axis.places, middle, low, high)
    ticks, labels, limits = list(axis.ticks), axis.labels, (0, 1) if axis.has_levels else (-0.04, 1.04)
    if missing := effect.missing:
        rows = (None if each is None else each[None] for each in (missing.low, missing.high))
        _draw_points(axes, np.array([_MISSING_PLACE]), missing.effect[None], next(rows), next(rows), 0.1)
        axes.axvline(1.06, color=_BARS, linewidth=0.6)
        kept = [index for index, tick in enumerate(ticks) if tick < 0.92]
        ticks, labels = [*(ticks[i] for i in kept), _MISSING_PLACE], [*(labels[i] for i in kept), "missing"]
        limits = (-0.04, 2 * _MISSING_PLACE - 1.06)
    if effect.share is not None:
        _draw_distribution(axes, axis, effect.share[axis.shown], missing.share if missing else None)
    axes.set_xticks(ticks, labels)
    if slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")
    axes.set_xlim(limits)


def _draw_curves(axes: Axes, x: Floats, effect: Floats, low: Floats | None, high: Floats | None) -> None:
    n_scores = effect.shape[1]
    for index in range(n_scores):
        if low is not None and high is not None:
            alpha = 0.2 if n_scores < 5 else 0.08
            axes.fill_between(x, low[:, index], high[:, index], color=colour(index), alpha=alpha, linewidth=0)
        # Markers show the few values that a column takes, and tell classes apart without colour.
        every = 1 if len(x) <= _FEW_VALUES else len(x) // 4
        shape = marker(index) if every == 1 or n_scores > 1 else ""
        style = {"marker": shape, "markevery": every, "markersize": 4.5, "markeredgewidth": 0}
        axes.plot(x, effect[:, index], color=colour(index), linewidth=1.6, **style)  # type: ignore[arg-type]


def _draw_points(
    axes: Axes, x: Floats, effect: Floats, low: Floats | None, high: Floats | None, spread: float
) -> None:
    n_scores = effect.shape[1]
    for index in range(n_scores):
        at = x + spread * (index - (n_scores - 1) / 2) / n_scores
        if low is not None and high is not None:
            axes.vlines(at, low[:, index], high[:, index], color=colour(index), linewidth=1.2)
        axes.plot(at, effect[:, index], marker(index), color=colour(index), markersize=5, markeredgewidth=0)


def _draw_distribution(axes: Axes, axis: EffectAxis, shares: Floats, missing: float | None) -> None:
    """Bars whose areas are the shares. A spike is cut short, to leave the rest visible."""
    x = axis.places
    if axis.has_levels:
        left = right = np.full(len(x), min(0.3 / len(x), 0.08))
    else:
        halves = np.minimum(np.diff(x) / 2, _WIDEST_HALF_BAR) if len(x) > 1 else np.array([_WIDEST_HALF_BAR])
        left, right = np.append(halves[0], halves)[: len(x)], np.append(halves, halves[-1])[: len(x)]
    if missing:
        x, shares = np.append(x, _MISSING_PLACE), np.append(shares, missing)
        left, right = np.append(left, _WIDEST_HALF_BAR), np.append(right, _WIDEST_HALF_BAR)
    heights = shares / (left + right)
    tallest = heights.max()
    if len(x) > _FEW_VALUES and not axis.has_levels:
        tallest = min(tallest, 3 * np.sort(heights)[-3]) or tallest
    tops = np.minimum(heights / tallest, 1) * STRIP
    bars = [[(a, 0), (a, top), (b, top), (b, 0)] for a, b, top in zip(x - left, x + right, tops, strict=True)]
    style = {"facecolors": _BARS, "edgecolors": _BARS, "linewidths": 0.3, "zorder": 0.5}
    axes.add_collection(PolyCollection(bars, transform=axes.get_xaxis_transform(), **style), autolim=False)  # type: ignore[arg-type]
