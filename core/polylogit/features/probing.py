"""Judging a column of text by some of its distinct values."""

import re

from polylogit.table.cells import Cell, fold
from polylogit.table.columns import Cells

FEW_VALUES = 10  # a column with no more distinct values than this makes a sound category

_PROBED_VALUES = 200


def probe(cells: Cells) -> list[Cell]:
    return list(cells.values[:: len(cells.values) // _PROBED_VALUES + 1])


def mostly_match(pattern: re.Pattern[str], cells: Cells) -> bool:
    matches = [pattern.fullmatch(fold(str(value))[:100]) is not None for value in probe(cells)]
    return sum(matches) > 0.9 * len(matches)
