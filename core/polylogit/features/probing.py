"""Judging a column of text by some of its distinct values."""

from polylogit.table.cells import Cell
from polylogit.table.columns import Cells

FEW_VALUES = 10  # a column with no more distinct values than this makes a sound category

_PROBED_VALUES = 200


def probe(cells: Cells) -> list[Cell]:
    return list(cells.values[:: len(cells.values) // _PROBED_VALUES + 1])
