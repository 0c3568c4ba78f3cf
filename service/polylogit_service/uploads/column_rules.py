"""Which columns of a CSV file are tried as numbers, and in which notation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from polylogit.features.feature import NumberFeature
from polylogit.table.cells import fold
from polylogit_service.uploads.heading import Heading
from polylogit_service.uploads.hints import Hints
from polylogit_service.uploads.notation import Evidence, Mark, is_number

_GUESSED_FROM = 30  # cells; a wrong guess costs time, never a value
# Codes with leading zeros, and integers too long for a float, would lose something as numbers.
_is_code = re.compile(r"0\d+|-?\d{16,}").fullmatch


@dataclass(frozen=True)
class Rule:
    """A column is tried as numbers unless it `is_text`. With no `mark`, no cell is respelled."""

    is_text: bool
    mark: Mark | None


def rules_for(heading: Heading, hints: Hints) -> list[Rule]:
    if hints.verbatim:
        return [Rule(True, None)] * heading.width
    names = _names(heading, hints)
    columns = list(zip(*heading.sample, strict=True)) or [()] * heading.width
    # Where no cell holds a comma, points are decimal points, unless semicolons cast doubt on that.
    in_doubt = heading.separator == ";" or any("," in "".join(column) for column in columns)
    firsts = [[cell for cell in column[:_GUESSED_FROM] if not hints.is_missing(cell)] for column in columns]
    numeric = [2 * sum(map(is_number, cells)) >= len(cells) for cells in firsts]
    evidence = [
        Evidence(column if in_doubt and is_numeric else ())
        for column, is_numeric in zip(columns, numeric, strict=True)
    ]
    elsewhere = {mark for shown in evidence for mark in shown.marks}

    def rule(name: str, cells: Sequence[str], is_numeric: bool, shown: Evidence) -> Rule:
        feature = hints.features.get(fold(name))
        mark = shown.mark(elsewhere, heading.separator)
        if fold(name) in hints.text_columns or (feature and not isinstance(feature, NumberFeature)):
            # In a file separated by commas, a level such as "1,2" is more likely a list than a number.
            return Rule(True, mark if mark == "," and heading.separator != "," else None)
        if not (feature or is_numeric):
            return Rule(True, None)
        if mark is None and (feature or hints.training):
            raise shown.ambiguity(name)
        return Rule(not feature and any(_is_code(cell) or not is_number(cell) for cell in cells), mark)

    return list(map(rule, names, firsts, numeric, evidence))


def _names(heading: Heading, hints: Hints) -> Sequence[str]:
    fitting = (layout for layout in hints.layouts if len(layout) == heading.width)
    given = heading.header or next(fitting, [""] * heading.width)
    return [name or f"x{index}" for index, name in enumerate(given)]
