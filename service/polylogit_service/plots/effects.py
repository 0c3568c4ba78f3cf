"""The picture of effects: one panel, or a grid of them on one scale, with a legend and a caption."""

import textwrap
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from polylogit.arrays import Ints
from polylogit.results.effects.reading import Effect, Effects, MissingEffect
from polylogit_service.plots.canvas import PictureFormat, picture
from polylogit_service.plots.effect_axis import EffectAxis, effect_axis
from polylogit_service.plots.effect_panel import STRIP, draw_effect, set_apart
from polylogit_service.plots.palette import MUTED, colour, marker
from polylogit_service.plots.text import Lettering

_MOST_PANELS = 9

_KEY = "Bands and whiskers are 95%; grey bars show the training rows."
_WITHOUT_BANDS = (
    "The other columns are at typical values: an earlier release stored this model, without bands."
)

# In inches.
_PANELS = {1: (5.2, 3.4), 2: (3.3, 2.4), 3: (2.5, 1.8)}  # by the number of columns
_GAP = 0.22
_LETTER = 0.068
_ODDS = np.array(
    [1, 10, 100, 1000, 1e4, 1e6, 2, 5, 20, 1.5, 1.2, 1.1, 1.05, 1.02]
)  # in the order of preference


def render_effects(found: Effects, target: str | None, format: PictureFormat) -> bytes:
    return picture(partial(_compose, found, target), format, dpi=300 if len(found.effects) == 1 else 200)


def _compose(found: Effects, target: str | None, figure: Figure, lettering: Lettering) -> None:
    effects = [part for effect in found.effects for part in effect.parts or [effect]]
    is_cut, effects = len(effects) > _MOST_PANELS, effects[:_MOST_PANELS]
    n_columns = 2 if len(effects) == 4 else min(len(effects), 3)
    width, height = _PANELS[n_columns]
    x_axes = [effect_axis(effect, lettering, int(width / _LETTER)) for effect in effects]
    depths = [_depth(axis, width) for axis in x_axes]
    below = [0.62 + max(depths[start : start + n_columns]) for start in range(0, len(effects), n_columns)]
    tops = list(accumulate((height + each for each in below), initial=0.0))
    size = (n_columns * (width + _GAP) - _GAP, tops[-1])
    figure.set_size_inches(size)
    low, high = _range(effects, x_axes)
    names = [lettering.name(label) for label in found.classes]
    for index, (effect, axis) in enumerate(zip(effects, x_axes, strict=True)):
        row, column = divmod(index, n_columns)
        left, bottom = column * (width + _GAP) / size[0], 1 - (tops[row] + height) / size[1]
        axes = figure.add_axes((left, bottom, width / size[0], height / size[1]))
        draw_effect(axes, effect, axis, slanted=depths[index] > 0 and axis.has_levels)
        axes.set_xlabel(axis.title, size=9.5, labelpad=4)
        axes.tick_params(labelsize=8, length=2.5, color="#aab2bd")
        _scale(axes, low, high, "log odds" if len(names) == 1 else "score", is_first=column == 0)
        if len(names) == 1 and (column == n_columns - 1 or index == len(effects) - 1):
            _add_odds(axes, low, high)
    _caption(figure, found, names, target and lettering.name(target, 40), is_cut)


def _depth(axis: EffectAxis, width: float) -> float:
    """The room that labels take beyond one line. Levels that do not fit side by side are slanted."""
    if not axis.has_levels:
        return 0.13 * any("\n" in label for label in axis.labels)
    longest = max(map(len, axis.labels)) * _LETTER
    return 0.0 if longest + 0.04 <= width / len(axis.labels) else max(0.64 * longest - 0.04, 0.01)


def _range(effects: Sequence[Effect], x_axes: Sequence[EffectAxis]) -> tuple[float, float]:
    """All the effects, and their bands as far as those do not dwarf them."""
    parts: list[tuple[Effect | MissingEffect, Ints | slice]] = [
        *((effect, axis.shown) for effect, axis in zip(effects, x_axes, strict=True)),
        *((point, slice(None)) for apart in map(set_apart, effects, x_axes) for point in apart.values()),
    ]
    middle = np.concatenate([[0.0], *(part.effect[shown].ravel() for part, shown in parts)])
    edges = (
        each[shown].ravel() for part, shown in parts for each in (part.low, part.high) if each is not None
    )
    both = np.concatenate([middle, *edges])
    reach = max(0.4 * np.ptp(middle), 2.5)
    low, high = max(both.min(), middle.min() - reach), min(both.max(), middle.max() + reach)
    margin = 0.04 * (high - low) or 0.1
    return low - margin, high + margin


def _scale(axes: Axes, low: float, high: float, unit: str, is_first: bool) -> None:
    ticks = np.array(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high))
    axes.set_yticks(ticks[(ticks >= low) & (ticks <= high)], None if is_first else [])
    axes.set_ylim(low - (high - low) * STRIP / (1 - STRIP), high)
    axes.grid(axis="y", color="#edf0f3", linewidth=0.6)
    axes.set_axisbelow(True)
    if is_first:
        axes.set_ylabel(f"Effect on {unit}", size=9)


def _add_odds(axes: Axes, low: float, high: float) -> None:
    kept: list[float] = []
    for odds in np.column_stack([_ODDS, 1 / _ODDS]).ravel().tolist():
        if low <= np.log(odds) <= high and all(
            abs(np.log(odds / each)) > 0.09 * (high - low) for each in kept
        ):
            kept.append(odds)
    twin = axes.twinx()
    twin.set_yticks(np.log(kept), [f"{odds:,.7g}" if odds > 1 else f"{odds:.2g}" for odds in kept])
    twin.set_ylim(axes.get_ylim())
    twin.set_ylabel("Odds ratio", size=9)
    twin.tick_params(labelsize=8, length=2.5, color="#aab2bd")


def _caption(figure: Figure, found: Effects, names: Sequence[str], target: str | None, is_cut: bool) -> None:
    width = figure.get_figwidth()
    if len(names) > 1:
        handles = [Line2D([], [], color=colour(i), marker=marker(i), markersize=5) for i in range(len(names))]
        n_columns = max(int(width / _LETTER) // (max(map(len, names)) + 9), 1)
        style = {"frameon": False, "borderpad": 0, "borderaxespad": 0.8, "fontsize": 8.5, "alignment": "left"}
        figure.legend(
            handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=n_columns, title=target, **style
        )
    outcome = "each class" if len(names) > 1 else f"{target} = {names[0]}" if target else f"class {names[0]}"
    text = f"Effects on {outcome}, against the training average. " + (
        _WITHOUT_BANDS if found.warnings else _KEY
    )
    if is_cut:
        text += f"\nThese are the most important of {len(found.effects):,} columns."
    lines = "\n".join(textwrap.fill(line, int(width / 0.056)) for line in text.splitlines())
    figure.text(0, 0, lines, color=MUTED, size=7.5, verticalalignment="top", linespacing=1.5)
