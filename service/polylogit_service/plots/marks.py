"""What surfaces and curves both draw: the rows, and class names written on the picture itself."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from polylogit.arrays import Floats, Ints
from polylogit_service.plots.palette import INK, colour, marker, outline

_BATCHES = 40  # roughly, as each costs a few milliseconds


def draw_points(axes: Axes, x: Floats, y: Floats, labels: Ints) -> None:
    """Markers shrink as rows multiply. Classes take turns, so that none hides another; rare ones go last."""
    size = float(np.clip(900 / np.sqrt(len(x) + 1), 6, 26))
    present, counts = np.unique(labels, return_counts=True)
    batch = max(1, counts.max(initial=0) * len(present) // _BATCHES)
    for start, index in product(range(0, counts.max(initial=0), batch)[::-1], present[np.argsort(-counts)]):
        if len(rows := np.flatnonzero(labels == index)[start : start + batch]):
            dots = axes.scatter(x[rows], y[rows], size, color=colour(index), marker=marker(index), zorder=3)
            dots.set(edgecolor=outline(index), linewidth=size / 55)


def write_names(axes: Axes, names: list[tuple[str, float, float]]) -> None:
    """Writes each name at its (x, y), but none over an earlier one or past the frame."""
    taken: list[Bbox] = []
    box = {"facecolor": "white", "alpha": 0.92, "linewidth": 0, "boxstyle": "round,pad=0.15"}
    for name, x, y in names:
        text = axes.text(x, y, name, color=INK, size=7.5, ha="center", va="center", zorder=5, bbox=box)
        extent = text.get_window_extent().padded(2)
        if extent.count_overlaps(taken) or not all(
            axes.bbox.contains(*corner) for corner in extent.corners()
        ):
            text.remove()
        else:
            taken.append(extent)
