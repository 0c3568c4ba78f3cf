"""One column's effect: a curve in its band or a point for each level, above the rows' distribution."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from polylogit.arrays import Floats
from polylogit.results.effects.reading import Effect, MissingEffect
from polylogit_service.plots.effect_axis import EffectAxis
from polylogit_service.plots.palette import MUTED, colour, marker

STRIP = 0.13  # of the panel's height, for the distribution
_BARS = "#b9c1cc"
_APART_WIDTH = 0.24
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
    apart = set_apart(effect, axis)
    beside = 1.06 + _APART_WIDTH * (np.arange(len(apart)) + 0.5) * len(apart) ** 0.5
    for at, point in zip(beside, apart.values(), strict=True):
        rows = (None if each is None else each[None] for each in (point.low, point.high))
        _draw_points(axes, np.array([at]), point.effect[None], next(rows), next(rows), 0.1)
    if apart:
        axes.axvline(1.06, color=_BARS, linewidth=0.6)
        kept = [index for index, tick in enumerate(ticks) if tick < 0.92]
        ticks, labels = [*(ticks[i] for i in kept), *beside], [*(labels[i] for i in kept), *apart]
        limits = (-0.04, beside[-1] + beside[0] - 1.06)
    if effect.share is not None:
        shares = np.append(effect.share[axis.shown], [point.share or 0 for point in apart.values()])
        _draw_distribution(axes, axis, shares, beside)
    axes.set_xticks(ticks, labels)
    if slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")
    axes.set_xlim(limits)


def set_apart(effect: Effect, axis: EffectAxis) -> dict[str, MissingEffect]:
    """By their labels, the values that have no place on the axis."""
    apart = {}
    if (index := axis.sentinel) is not None and effect.share is not None:
        low, high = (None if each is None else each[index] for each in (effect.low, effect.high))
        apart[f"{effect.x[index]:.10g}"] = MissingEffect(effect.share[index], effect.effect[index], low, high)
    return apart | ({"missing": effect.missing} if effect.missing else {})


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


def _draw_distribution(axes: Axes, axis: EffectAxis, shares: Floats, beside: Floats) -> None:
    """Bars whose areas are the shares. A spike is cut short, to leave the rest visible."""
    x = axis.places
    if axis.has_levels:
        left = right = np.full(len(x), min(0.3 / len(x), 0.08))
    else:
        halves = np.minimum(np.diff(x) / 2, _WIDEST_HALF_BAR) if len(x) > 1 else np.array([_WIDEST_HALF_BAR])
        left, right = np.append(halves[0], halves)[: len(x)], np.append(halves, halves[-1])[: len(x)]
    x, widest = np.append(x, beside), np.full(len(beside), _WIDEST_HALF_BAR)
    left, right = np.append(left, widest), np.append(right, widest)
    heights = shares / (left + right)
    tallest = heights.max()
    if len(x) > _FEW_VALUES and not axis.has_levels:
        tallest = min(tallest, 3 * np.sort(heights)[-3]) or tallest
    tops = np.minimum(heights / tallest, 1) * STRIP
    bars = [[(a, 0), (a, top), (b, top), (b, 0)] for a, b, top in zip(x - left, x + right, tops, strict=True)]
    style = {"facecolors": _BARS, "edgecolors": _BARS, "linewidths": 0.3, "zorder": 0.5}
    axes.add_collection(PolyCollection(bars, transform=axes.get_xaxis_transform(), **style), autolim=False)  # type: ignore[arg-type]
