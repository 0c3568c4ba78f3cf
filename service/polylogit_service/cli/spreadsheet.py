"""Predictions as CSV that is safe to open in a spreadsheet."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from polylogit.errors import InvalidInput
from polylogit.table.cells import Cell, as_number, as_text
from polylogit_service.client.content import as_list
from polylogit_service.schemas.prediction import Probabilities
from polylogit_service.settings import Settings

NamedColumn: TypeAlias = tuple[str, Sequence[Cell | None]]

_FORMULA_STARTS = ("=", "+", "-", "@")


def read_columns(
    path: Path, names: Sequence[str], charset: str | None, header: bool | None
) -> dict[str, list[Cell | None]]:
    """The named columns of a file as they are written there: 007 and NA stay."""
    from polylogit_service.uploads import read_file

    table = read_file(
        path,
        charset=charset,
        header=header,
        text_columns=names,
        verbatim=True,
        max_unpacked_bytes=Settings().max_unpacked_bytes,
    ).table
    return {table.names[index]: as_list(table.columns[index]) for index in table.find(names, "--keep")}


def probability_columns(reply: Probabilities) -> list[NamedColumn]:
    names = [f"p_{as_text(label)}" for label in reply.classes]
    return list(zip(names, zip(*reply.probabilities, strict=True), strict=True))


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
