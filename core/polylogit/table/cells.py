"""What one cell means: a number, a level of a category, or nothing."""

import re
import unicodedata
from typing import TypeAlias

Cell: TypeAlias = str | bool | int | float

DEFAULT_NA_VALUES = ("NA", "N/A", "?")
ALWAYS_MISSING = ("", "nan", "null")

# Stricter than float(), which also takes "1_0" and digits of other scripts.
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
_WHOLE = re.compile(r"([+-]?(?:0|[1-9]\d{0,29}))(\.0*)?", re.ASCII)
_FRACTION = re.compile(r"[+-]?(0|[1-9]\d*)?\.\d+", re.ASCII)


def fold(text: str) -> str:
    """The form in which names and levels are compared, whatever their outer spaces, case or Unicode form."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def as_number(cell: Cell) -> float | None:
    """The cell's value if it is a number or spells one. Booleans are not numbers."""
    if isinstance(cell, bool):
        return None
    if isinstance(cell, float):
        return cell
    text = str(cell).strip()
    return float(text) if _NUMBER.fullmatch(text) else None


def as_text(cell: Cell) -> str:
    """One spelling for a value however it arrived: 1, 1.0 and " 1.0" are "1", while "01" stays "01"."""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    text = str(cell).strip()
    if whole := _WHOLE.fullmatch(text):
        return str(int(whole[1]))
    return text.rstrip("0") if _FRACTION.fullmatch(text) else text


def as_key(cell: Cell) -> str:
    """What two cells share when they are the same level."""
    return fold(as_text(cell))


def is_whole(text: str) -> bool:
    """Whether the text is a whole number with no leading zero."""
    return _WHOLE.fullmatch(text) is not None
