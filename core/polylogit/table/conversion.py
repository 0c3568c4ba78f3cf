"""Tables from what Python programs hold: arrays, data frames, lists of lists and lists of dicts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np

from polylogit.errors import InvalidInput
from polylogit.table.cells import Cell, fold
from polylogit.table.columns import Column, Matrix, Numbers, Table, cells_of

_NUMBER_TYPES = {float, int, type(None)}
_PLAIN_TYPES = {*_NUMBER_TYPES, str, bool}
_MAX_SPARSITY = 50  # cells of the table for each cell sent, which keeps the cost linear
_EXACT_INTEGERS = 2**53  # above this, float64 would merge neighbouring labels or levels


def as_table(rows: Any, columns: Sequence[str] | None = None) -> Table:
    """`rows` as a table. `columns` names the cells of rows that are lists."""
    if isinstance(rows, Table):
        return rows
    if columns is not None:
        columns = [str(name) for name in columns]
    if hasattr(rows, "columns"):  # pandas and polars
        _refuse_names(columns, "a data frame")
        names = list(rows.columns)
        if len(set(names)) < len(names):
            raise InvalidInput("duplicate_column", "Two columns have the same name; rename one of them.")
        header = None if names == list(range(len(names))) else [str(name) for name in names]
        return Table([as_column(rows[name]) for name in names], header, range(len(rows)))
    if not isinstance(rows, Sequence | np.ndarray):
        raise InvalidInput(
            "invalid_shape", f"X is a {type(rows).__name__}; use an array, a data frame or a list of rows."
        )
    if len(rows) == 0:
        raise InvalidInput("no_rows", "X has no rows; send at least one.")
    if isinstance(rows, np.ndarray):
        return _from_array(rows, columns)
    if isinstance(rows[0], Mapping):
        _refuse_names(columns, "rows that are objects")
        return _from_objects(rows)
    return _from_lists(rows, columns)


def as_column(values: Any) -> Column:
    """A list, array or series as a column."""
    if isinstance(values, np.ma.MaskedArray) and values.ndim == 1:
        values = values.tolist()  # None where masked
    if not isinstance(values, list | tuple):
        array = np.asarray(values)
        if array.ndim != 1:
            raise InvalidInput(
                "invalid_shape", f"A column has the shape {array.shape}; give it one dimension."
            )
        if array.dtype.kind == "f" or (array.dtype.kind in "iu" and _are_exact(array)):
            return Numbers(array.astype(np.float64, copy=False))
        values = array.astype("datetime64[s]").tolist() if array.dtype.kind == "M" else array.tolist()
    types = set(map(type, values))
    if types <= _NUMBER_TYPES:
        with suppress(OverflowError):
            numbers = np.array(values, dtype=np.float64)
            if int not in types or _are_exact(numbers):
                return Numbers(numbers)
    return cells_of(values if types <= _PLAIN_TYPES else map(_plain, values))


def _are_exact(numbers: np.ndarray[Any, Any]) -> bool:
    return not (np.abs(numbers) >= _EXACT_INTEGERS).any()


def _plain(value: Any) -> Cell | None:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Decimal | date | time | timedelta) or type(value).__name__ == "Interval":
        return str(value)
    raise InvalidInput(
        "invalid_cell", f"A cell holds a {type(value).__name__}; use numbers, text or booleans."
    )


def _from_array(array: np.ndarray[Any, Any], names: Sequence[str] | None) -> Table:
    if array.ndim != 2:
        raise InvalidInput("invalid_shape", f"X has the shape {array.shape}; give it rows and columns.")
    _check_names(names, array.shape[1])
    if array.dtype.kind == "f" and not isinstance(array, np.ma.MaskedArray):
        return Table(Matrix(array.astype(np.float64, copy=False)), names, range(len(array)))
    return Table([as_column(column) for column in array.T], names, range(len(array)))


def _from_lists(rows: Sequence[Any], names: Sequence[str] | None) -> Table:
    if not set(map(type, rows)) <= {list, tuple, np.ndarray}:
        raise InvalidInput("invalid_shape", "X must hold rows that are all lists or all objects.")
    width = len(rows[0])
    if len(set(map(len, rows))) > 1:
        index = next(index for index, row in enumerate(rows) if len(row) != width)
        raise InvalidInput(
            "ragged_rows",
            f"Row {index + 1} (X[{index}]) has {len(rows[index])} cells but row 1 has {width}; "
            "give every row the same number, with null for a missing value.",
        )
    _check_names(names, width)
    if set(map(type, chain.from_iterable(rows))) == {float}:
        values = np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * width)
        return Table(Matrix(values.reshape(-1, width)), names, range(len(rows)))
    return Table([as_column(column) for column in zip(*rows, strict=True)], names, range(len(rows)))


def _from_objects(rows: Sequence[Any]) -> Table:
    if not all(isinstance(row, Mapping) for row in rows):
        raise InvalidInput("invalid_shape", "X must hold rows that are all lists or all objects.")
    keys = rows[0].keys()
    if any(row.keys() != keys for row in rows):
        return _from_uneven_objects(rows)
    columns = [as_column([row[key] for row in rows]) for key in keys]
    return Table(columns, [str(key) for key in keys], range(len(rows)))


def _from_uneven_objects(rows: Sequence[Mapping[Any, Any]]) -> Table:
    """Objects whose keys differ, if only in letter case."""
    names: dict[str, str] = {}
    for key in dict.fromkeys(chain.from_iterable(rows)):
        names.setdefault(fold(str(key)), str(key))
    if len(names) * len(rows) > _MAX_SPARSITY * sum(map(len, rows)):
        raise InvalidInput(
            "ragged_rows", "The objects in X share few of their keys; give every row the same keys."
        )
    folded = [{fold(str(key)): value for key, value in row.items()} for row in rows]
    if any(len(row) != len(original) for row, original in zip(folded, rows, strict=True)):
        raise InvalidInput("duplicate_column", "Two keys of one row differ only in letter case; rename one.")
    omitted = {}
    for column, key in enumerate(names):
        if (row := next((index for index, row in enumerate(folded) if key not in row), None)) is not None:
            omitted[column] = row
    columns = [as_column([row.get(key) for row in folded]) for key in names]
    return Table(columns, list(names.values()), range(len(rows)), omitted=omitted)


def _refuse_names(names: Sequence[str] | None, what: str) -> None:
    if names is not None:
        raise InvalidInput("invalid_option", f"columns has no effect on {what}; leave it out.")


def _check_names(names: Sequence[str] | None, width: int) -> None:
    if names is not None and len(names) != width:
        raise InvalidInput(
            "ragged_rows", f"columns has {len(names)} names but the rows have {width} cells; make them agree."
        )
