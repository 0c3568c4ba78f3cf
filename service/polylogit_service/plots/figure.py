"""The whole picture: the plot, then its legend and the held values beneath it, as PNG or SVG."""

from collections.abc import Sequence
from io import BytesIO
from threading import Lock
from typing import Literal

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from polylogit.results.boundary.grid import Boundary, Points
from polylogit_service.plots.curve import draw_curve
from polylogit_service.plots.palette import INK, MUTED, colour, marker
from polylogit_service.plots.surface import draw_surface
from polylogit_service.plots.text import FONT, Lettering

_STYLE = {
    "text.parse_math": False,
    # Naming the last resort lets SVG text in any script be measured without a warning.
    "font.family": [FONT, "sans-serif", "Last Resort High-Efficiency"],
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "polylogit",  # the same request gives the same bytes
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.labelsize": 10,
    "axes.labelpad": 6,
    "axes.edgecolor": "#aab2bd",
    "axes.formatter.offset_threshold": 7,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}
_LEGEND_WIDTH = 105  # in characters

# matplotlib's settings belong to the process, so one picture is drawn at a time.
_drawing = Lock()


def render(boundary: Boundary, points: Points | None, format: Literal["png", "svg"]) -> bytes:
    picture = BytesIO()
    with _drawing, matplotlib.style.context(["default", _STYLE]):
        figure = _compose(boundary, points, Lettering(any_glyph=format == "svg"))
        metadata = {"Date": None} if format == "svg" else None
        figure.savefig(picture, format=format, bbox_inches="tight", pad_inches=0.2, metadata=metadata)
    return picture.getvalue()


def _compose(boundary: Boundary, points: Points | None, lettering: Lettering) -> Figure:
    """The plot has a fixed size. The canvas is cut to fit when saved, so long legends never squeeze it."""
    figure = Figure(figsize=(6.6, 3.8 if boundary.y is None else 5.2), dpi=160)
    FigureCanvasAgg(figure)  # without a canvas, measuring each text allocates a whole image
    axes = figure.add_axes((0, 0, 1, 1))
    names = [lettering.name(label) for label in boundary.classes]
    axes.set_xlabel(lettering.name(boundary.features[0], 70))
    if boundary.y is None:
        draw_curve(axes, boundary, points, names)
    else:
        axes.set_ylabel(lettering.name(boundary.features[1], 55))
        draw_surface(axes, boundary, boundary.y, points, names)
    legend = _add_legend(axes, boundary, names, points is not None and bool((points.labels < 0).any()))
    if boundary.fixed:
        held = axes.annotate(lettering.held(boundary.fixed), (0, 0), (0, -9), legend, "offset points")
        held.set(verticalalignment="top", color=MUTED, size=8, linespacing=1.5)
    return figure


def _add_legend(axes: Axes, boundary: Boundary, names: Sequence[str], has_unlabelled: bool) -> Legend:
    entries = [(_dot(index), name) for index, name in enumerate(names)]
    if has_unlabelled:
        entries.append((_dot(-1), "No label"))
    rule = "" if boundary.threshold is None else f" (p = {boundary.threshold:g})"
    entries.append((Line2D([], [], color=INK, linewidth=1.5), f"Boundary{rule}"))
    return axes.legend(
        *zip(*entries, strict=True),
        loc="upper left",
        bbox_to_anchor=(0, -0.6 / axes.bbox.height * axes.figure.dpi),
        ncols=_LEGEND_WIDTH // (max(map(len, names)) + 8),
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        handlelength=1.3,
        handletextpad=0.5,
        columnspacing=1.6,
    )


def _dot(index: int) -> Artist:
    return Line2D(
        [], [], color=colour(index), marker=marker(index), linestyle="", markeredgewidth=0, markersize=7
    )
