"""Reading a column as numbers, and naming the cells that are at fault."""

from collections.abc import Sequence

import numpy as np

from polylogit.arrays import Floats, Ints, Mask
from polylogit.errors import MAX_PLACES, InvalidInput, Place, quote
from polylogit.table.cells import as_number
from polylogit.table.columns import Column, Numbers, Table


def read_numbers(column: Column, name: str, table: Table, remedy: str) -> Floats:
    """Finite values, NaN where missing. Anything else is refused with its row and `remedy`."""
    if isinstance(column, Numbers):
        values = column.values
    else:
        parsed = [as_number(value) for value in column.values]
        if None in parsed:
            is_stray = column.spread([number is None for number in parsed], False)
            raise bad_cells("not_a_number", is_stray, column, name, table, f"is not a number; {remedy}")
        values = column.spread(parsed, np.nan)
    if (is_infinite := np.isinf(values)).any():
        complaint = "is not finite; send a finite number or leave the cell empty"
        raise bad_cells("not_finite", is_infinite, column, name, table, complaint)
    return values


def bad_cells(
    code: str, is_bad: Mask, column: Column, name: str, table: Table, complaint: str
) -> InvalidInput:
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
    message = f"In {places[0].location}{others}, {places[0].message}"
    return InvalidInput(
        code, message, [Place(p.location, p.message.rpartition("; ")[0] + ".") for p in places]
    )


def cell_at(column: Column, row: int) -> object:
    if isinstance(column, Numbers):
        number = float(column.values[row])
        return int(number) if number.is_integer() and abs(number) < 1e15 else number
    return column.values[column.codes[row]] if column.codes[row] >= 0 else ""


def row_list(table: Table, rows: Sequence[int] | Ints, most: int = 5) -> str:
    """Such as "row 3" or "rows 1, 2, 3, 4, 5 and 12 more"."""
    shown = ", ".join(str(table.row_number(row)) for row in rows[:most])
    rest = f" and {len(rows) - most:,} more" if len(rows) > most else ""
    return f"row{'s' * (len(rows) > 1)} {shown}{rest}"
