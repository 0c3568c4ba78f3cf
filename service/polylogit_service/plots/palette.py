"""How each class looks. Colour is never the only cue: every class has a marker too."""

import numpy as np
from matplotlib.colors import to_rgb, to_rgba_array

from polylogit.arrays import Floats, Ints

INK = "#1f2933"
MUTED = "#5f6b7a"

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#c9bd1f", "#6b6b6b")
# Thirteen, so that colour and marker together repeat only after 104 classes.
_MARKERS = "o^sDvPX<>p*hd"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)] if index >= 0 else INK


def outline(index: int) -> tuple[float, float, float]:
    """A darker shade, which sets a point off from a region of its own colour."""
    red, green, blue = to_rgb(colour(index))
    return 0.55 * red, 0.55 * green, 0.55 * blue


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)] if index >= 0 else "."


def tint(labels: Ints, confidence: Floats) -> Floats:
    """The classes' colours as RGB: pale where confidence is 0, yet lighter than a point where it is 1."""
    full = to_rgba_array(COLOURS)[labels % len(COLOURS), :3]
    return np.asarray(1 - (1 - full) * (0.08 + 0.4 * confidence[..., None]))
