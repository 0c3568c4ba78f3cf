"""Naming the cells that cannot be read, in every column at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Ints, Mask
from polylogit.errors import MAX_PLACES, InvalidInput, Place, listing, quote
from polylogit.table.columns import Column, Numbers, Table

_NAMED_COLUMNS = 100
_MAX_MARKERS = 20


@dataclass(frozen=True)
class Fault:
    """What is wrong with one column. As `na_values`, `markers` would make its bad cells missing."""

    code: str
    column: str
    finding: str
    remedy: str
    places: Sequence[Place]
    markers: Sequence[str]


class BadCells(InvalidInput):
    fault: Fault


def bad_cells(
    code: str, is_bad: Mask, column: Column, name: str, table: Table, complaint: str, remedy: str
) -> BadCells:
    """An error that names the first bad cell in its sentence and the next few as places."""
    rows = np.flatnonzero(is_bad)
    places = [
        Place(
            f"row {table.row_number(row)}, column {quote(name)}",
            f"{quote(cell_at(column, row))} {complaint}.",
        )
        for row in rows[:MAX_PLACES].tolist()
    ]
    others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
    finding = f"In {places[0].location}{others}, {places[0].message[:-1]}"
    markers = [str(cell).strip() for cell in column.take(rows).as_cells().values[: _MAX_MARKERS + 1]]
    error = BadCells(code, f"{finding}; {remedy}.", places)
    error.fault = Fault(code, name, finding, remedy, places, markers)
    return error


def refusal(faults: Sequence[Fault], na_values: Sequence[str] | None = None) -> InvalidInput:
    """One error for all the columns. `na_values` is given in training, where options can help too."""
    sentences = [f"{fault.finding}; {fault.remedy}." for fault in faults[:MAX_PLACES]]
    if len(faults) > 1:
        names = listing([fault.column for fault in faults], _NAMED_COLUMNS)
        sentences.insert(0, f"{len(faults):,} columns cannot be read: {names}.")
    if na_values is not None:
        sentences.append(_other_remedies(faults, na_values))
    places = [fault.places[0] for fault in faults] + [place for fault in faults for place in fault.places[1:]]
    return InvalidInput(faults[0].code, " ".join(sentences), places)


def _other_remedies(faults: Sequence[Fault], na_values: Sequence[str]) -> str:
    """`na_values` replaces the markers in use, so the advice gives the whole list."""
    added = list(dict.fromkeys(marker for fault in faults for marker in fault.markers))
    listed = f"list the column{'s' * (len(faults) > 1)} in categorical or exclude."
    if len(added) > _MAX_MARKERS or any(quote(marker) != f"'{marker}'" for marker in added):
        return f"Or {listed}"
    markers = [*na_values, *added]
    return f"Or set na_values to {listing(markers, len(markers))} to make those cells missing, or {listed}"


def cell_at(column: Column, row: int) -> object:
    cells = column.take(np.array([row])).as_cells() if isinstance(column, Numbers) else column
    code = cells.codes[0 if isinstance(column, Numbers) else row]
    cell = cells.values[code] if code >= 0 else ""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def row_list(table: Table, rows: Sequence[int] | Ints, most: int = 5) -> str:
    """Such as "row 3" or "rows 1, 2, 3, 4, 5 and 12 more"."""
    shown = ", ".join(str(table.row_number(row)) for row in rows[:most])
    rest = f" and {len(rows) - most:,} more" if len(rows) > most else ""
    return f"row{'s' * (len(rows) > 1)} {shown}{rest}"
