"""How a CSV file writes its numbers: 1,234.5 or 1.234,5."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

from polylogit.errors import InvalidInput, quote

# The decimal mark of a column, or "" where its first rows showed none.
Mark: TypeAlias = Literal[".", ",", ""]

_SPACES = " '\u00a0\u202f"  # these group digits beside either mark


def _numbers(mark: str, grouping: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+)"
    return rf"[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"


_WITH_POINT, _WITH_COMMA = _numbers(".", ","), _numbers(",", ".")
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_has_point, _has_comma, _is_either = (
    re.compile(pattern, re.ASCII).fullmatch for pattern in (_WITH_POINT, _WITH_COMMA, _EITHER)
)

# For each mark: the cells that are numbers, and the characters to translate (or, past the end, to delete).
_RESPELLINGS = {
    ".": (_WITH_POINT, "," + _SPACES, ""),
    ",": (_WITH_COMMA, ",." + _SPACES, "."),
    "": (r"[+-]?(\d*,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+)", ",", "."),  # commas that cannot group thousands
}


def is_number(cell: str) -> bool:
    return bool(_has_point(cell) or _has_comma(cell))


def respelled(column: str, mark: Mark) -> str:
    """SQL for a text column with its numbers in plain notation and its other cells as they are."""
    number, old, new = (text.replace("'", "''") for text in _RESPELLINGS[mark])
    return f"""CASE WHEN regexp_full_match(trim({column}), '{number}')
        THEN translate({column}, '{old}', '{new}') ELSE {column} END"""


class Evidence:
    """What some cells of one column show: a cell for each mark that it must have, and one that fits both."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.marks: dict[Mark, str] = {}
        self.doubtful = ""
        for cell in dict.fromkeys(cells):
            if _is_either(cell):
                self.doubtful = self.doubtful if "," in self.doubtful else cell
            elif (has_point := bool(_has_point(cell))) != bool(_has_comma(cell)):
                self.marks.setdefault("." if has_point else ",", cell)

    def mark(self, elsewhere: set[Mark], separator: str) -> Mark | None:
        """The column's mark, by its own cells or else by those `elsewhere` in the file. None if ambiguous."""
        marks = set(self.marks or elsewhere)
        # Only semicolons are the sign of a locale that may group thousands with points.
        if not self.marks and "." in self.doubtful and separator != ";":
            marks.add(".")
        if len(marks) == 1:
            return marks.pop()
        return None if self.marks or self.doubtful else ""

    def ambiguity(self, name: str) -> InvalidInput:
        if self.marks:
            return InvalidInput(
                "ambiguous_number",
                f"Column {quote(name)} has both {quote(self.marks['.'])} and {quote(self.marks[','])}; "
                "use one decimal mark throughout.",
            )
        thousands = re.sub("[.,]", "", self.doubtful)
        return InvalidInput(
            "ambiguous_number",
            f"{quote(self.doubtful)} in column {quote(name)} may be a fraction or thousands, and no other "
            f"number in the first rows tells which; write it as {self.doubtful}0 or {thousands}.",
        )
