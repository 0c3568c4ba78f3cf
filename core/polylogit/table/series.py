"""One column from a list, an array or a series."""

from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from polylogit.arrays import Ints
from polylogit.errors import InvalidInput
from polylogit.table import frames
from polylogit.table.cells import NESTED, Cell
from polylogit.table.columns import Cells, Column, Dates, Numbers, cells_of, texts_of
from polylogit.table.dates import as_days

_NUMBER_TYPES = {float, int, type(None)}
_TEXT_TYPES = {str, type(None)}
PLAIN_TYPES = {*_NUMBER_TYPES, str, bool}
_EXACT_INTEGERS = 2**53  # above this, float64 would merge neighbouring labels or levels


def as_column(values: Any, nested: bool = False) -> Column:
    """A list, array or series as a column. With `nested`, a cell may hold a list, a record or bytes."""
    if isinstance(values, np.ma.MaskedArray) and values.ndim == 1:
        values = values.tolist()  # None where masked
    if not isinstance(values, list | tuple):
        values = frames.unwrap(values)
        if isinstance(values, frames.DictionaryEncoded):
            if set(map(type, values.distinct)) == {str}:
                return Cells(values.codes.astype(np.intp, copy=False), values.distinct)
            levels = as_column(values.distinct, nested)
            return _decoded(levels, values.codes)
        if isinstance(values, np.ndarray):
            if (numbers := _numbers_of(values)) is not None:
                return numbers
            values = values.tolist()
    types = set(map(type, values))
    if types <= _NUMBER_TYPES:
        with suppress(OverflowError):
            floats = np.array(values, dtype=np.float64)
            if int not in types or are_exact(floats):
                return Numbers(floats)
    if types <= _TEXT_TYPES:
        return texts_of(values)
    return cells_of(values if types <= PLAIN_TYPES else (_plain(value, nested) for value in values))


def _numbers_of(array: np.ndarray[Any, Any]) -> Numbers | None:
    if array.ndim != 1:
        raise InvalidInput("invalid_shape", f"A column has the shape {array.shape}; give it one dimension.")
    kind = array.dtype.kind
    if kind == "M":
        return Dates(as_days(array))
    if kind == "m":
        return Numbers(array / np.timedelta64(1, "s"))
    if kind == "f" or (kind in "iu" and are_exact(array)):
        return Numbers(array.astype(np.float64, copy=False))
    return None


def _decoded(levels: Column, codes: Ints) -> Column:
    if isinstance(levels, Numbers):
        return type(levels)(np.append(levels.values, np.nan)[codes])
    return Cells(np.append(levels.codes, -1)[codes], levels.values)


def are_exact(numbers: np.ndarray[Any, Any]) -> bool:
    return not (np.abs(numbers) >= _EXACT_INTEGERS).any()


def _plain(value: Any, nested: bool) -> Cell | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")  # finer units would come out as bare integers
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal | date | time | UUID) or type(value).__name__ in ("Interval", "Period"):
        return str(value)
    if nested:
        return NESTED
    raise InvalidInput(
        "invalid_cell", f"A cell holds a {type(value).__name__}; use numbers, text or booleans."
    )
