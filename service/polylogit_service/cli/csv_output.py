"""Predictions as CSV that is safe to open in a spreadsheet."""

import csv
import sys
from collections.abc import Sequence
from typing import TypeAlias

from polylogit.errors import InvalidInput
from polylogit.table.cells import Cell, as_number, as_text

NamedColumn: TypeAlias = tuple[str, Sequence[Cell | None]]

_FORMULA_STARTS = ("=", "+", "-", "@")


def probability_columns(classes: Sequence[Cell], rows: Sequence[Sequence[float]]) -> list[NamedColumn]:
    names = [f"p_{as_text(label)}" for label in classes]
    return list(zip(names, zip(*rows, strict=True), strict=True))


def check_lengths(columns: Sequence[NamedColumn]) -> None:
    if len({len(cells) for _, cells in columns}) > 1:
        raise InvalidInput(
            "unaligned", "The kept columns do not line up with the predictions; give the file a header."
        )


def write(columns: Sequence[NamedColumn]) -> None:
    names, cells = zip(*columns, strict=True)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_inert, names))
    writer.writerows(map(_inert, row) for row in zip(*cells, strict=True))


def _inert(cell: Cell | None) -> Cell | None:
    """A leading apostrophe makes a spreadsheet show text instead of running it."""
    if isinstance(cell, bool):
        return as_text(cell)
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) and as_number(cell) is None:
        return f"'{cell}"
    return cell
