"""The style that every picture has, and its way into a PNG or SVG file."""

from collections.abc import Callable
from io import BytesIO
from threading import Lock
from typing import Literal, TypeAlias

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from polylogit_service.plots.palette import INK, MUTED
from polylogit_service.plots.text import FONT, Lettering

PictureFormat: TypeAlias = Literal["png", "svg"]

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

# matplotlib's settings belong to the process, so one picture is drawn at a time.
_drawing = Lock()


def picture(draw: Callable[[Figure, Lettering], None], format: PictureFormat, dpi: int) -> bytes:
    """The canvas is cut to fit what is drawn, so long names and legends never squeeze a plot."""
    file = BytesIO()
    with _drawing, matplotlib.style.context(["default", _STYLE]):
        figure = Figure(dpi=dpi)
        FigureCanvasAgg(figure)  # without a canvas, measuring each text allocates a whole image
        draw(figure, Lettering(any_glyph=format == "svg"))
        metadata = {"Date": None} if format == "svg" else None
        figure.savefig(file, format=format, bbox_inches="tight", pad_inches=0.2, metadata=metadata)
    return file.getvalue()
