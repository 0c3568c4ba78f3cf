"""Tables from what Python programs hold: arrays, data frames, lists of lists and lists of dicts."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain
from operator import countOf, iadd, methodcaller
from typing import Any

import numpy as np

from polylogit.errors import InvalidInput
from polylogit.table import frames
from polylogit.table.cells import fold
from polylogit.table.columns import Column, Matrix, Table
from polylogit.table.row_lists import RowLists
from polylogit.table.series import PLAIN_TYPES, are_exact, as_column

__all__ = ["as_column", "as_table"]

_FEW_ROWS = 32
_FEW_CELLS = 3000  # past this, the fixed cost of each column no longer matters
_values_of = methodcaller("values")
_MAX_SPARSITY = 50  # cells of the table for each cell sent, which keeps the cost linear


def as_table(rows: Any, columns: Sequence[str] | None = None, nested: bool = False) -> Table:
    """`rows` as a table. `columns` names the cells of rows that are lists. See `as_column` for `nested`."""
    if isinstance(rows, Table):
        return rows
    if columns is not None:
        columns = [str(name) for name in columns]
    if not isinstance(rows, list | np.ndarray) and (frame := frames.as_frame(rows, _FEW_ROWS)) is not None:
        _refuse_names(columns, "a data frame")
        return _from_frame(frame)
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
        return _from_objects(rows, nested)
    return _from_lists(rows, columns, nested)


class _OnDemand(Sequence[Column]):
    """A frame's columns, each converted when it is first asked for. A model may want few of them."""

    def __init__(self, series: Sequence[Any]) -> None:
        self._series = series
        self._converted: dict[int, Column] = {}

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[index] for index in range(len(self))[place]]
        if place not in self._converted:
            self._converted[place] = as_column(self._series[place], nested=True)
        return self._converted[place]


def _from_frame(frame: frames.Frame) -> Table:
    names = frame.names
    if len(set(names)) < len(names):
        raise InvalidInput("duplicate_column", "Two columns have the same name; rename one of them.")
    return Table(
        RowLists(frame.rows, _plain_columns) if frame.rows else _OnDemand(frame.series),
        None if names == list(range(len(names))) else [str(name) for name in names],
        range(frame.n_rows),
        index=frame.index,
        categorical=frame.categorical,
    )


def _from_array(array: np.ndarray[Any, Any], names: Sequence[str] | None) -> Table:
    if array.ndim != 2:
        raise InvalidInput("invalid_shape", f"X has the shape {array.shape}; give it rows and columns.")
    _check_names(names, array.shape[1])
    if array.dtype.kind == "f" and not isinstance(array, np.ma.MaskedArray):
        return Table(Matrix(array.astype(np.float64, copy=False)), names, range(len(array)))
    return Table([as_column(column) for column in array.T], names, range(len(array)))


def _from_lists(rows: Sequence[Any], names: Sequence[str] | None, nested: bool) -> Table:
    if countOf(map(type, rows), list) < len(rows):
        if not set(map(type, rows)) <= {list, tuple, np.ndarray}:
            raise InvalidInput("invalid_shape", "X must hold rows that are all lists or all objects.")
        rows = list(map(list, rows))
    width = len(rows[0])
    if countOf(map(len, rows), width) < len(rows):
        index = next(index for index, row in enumerate(rows) if len(row) != width)
        raise InvalidInput(
            "ragged_rows",
            f"Row {index + 1} (X[{index}]) has {len(rows[index])} cells but row 1 has {width}; "
            "give every row the same number, with null for a missing value.",
        )
    _check_names(names, width)
    return Table(_columns_of(reduce(iadd, rows, []), width, nested), names, range(len(rows)))


def _from_objects(rows: Sequence[Any], nested: bool) -> Table:
    if countOf(map(type, rows), dict) < len(rows) and not all(isinstance(row, Mapping) for row in rows):
        raise InvalidInput("invalid_shape", "X must hold rows that are all lists or all objects.")
    keys = list(rows[0])
    if countOf(map(list, rows), keys) == len(rows):
        cells: list[Any] = reduce(iadd, map(_values_of, rows), [])
    elif all(row.keys() == rows[0].keys() for row in rows):
        cells = [row[key] for row in rows for key in keys]
    else:
        return _from_uneven_objects(rows, nested)
    return Table(_columns_of(cells, len(keys), nested), list(map(str, keys)), range(len(rows)))


def _columns_of(cells: list[Any], width: int, nested: bool) -> Sequence[Column]:
    """Cells that run row after row, in the form that is quickest to read at their size."""
    if len(cells) > _FEW_ROWS * width and (matrix := _as_matrix(cells, width)):
        return matrix
    is_short = 0 < len(cells) <= max(_FEW_CELLS, _FEW_ROWS * width)
    if is_short and PLAIN_TYPES.issuperset(map(type, cells)):
        rows = [cells] if len(cells) == width else list(zip(*[iter(cells)] * width, strict=True))
        return RowLists(rows, _plain_columns)
    return [as_column(cells[index::width], nested) for index in range(width)]


def _as_matrix(cells: list[Any], width: int) -> Matrix | None:
    """None unless every cell is a number that a float holds exactly."""
    if not {float, int}.issuperset(map(type, cells)):
        return None
    with suppress(struct.error):  # packing is three times as fast as np.array
        values = np.frombuffer(bytearray(struct.Struct(f"{len(cells)}d").pack(*cells)))
        if are_exact(values) or int not in map(type, cells):
            return Matrix(values.reshape(-1, width))
    return None


def _plain_columns(by_column: Iterable[Sequence[Any]]) -> list[Column]:
    return list(map(as_column, by_column))


def _from_uneven_objects(rows: Sequence[Mapping[Any, Any]], nested: bool) -> Table:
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
    columns = [as_column([row.get(key) for row in folded], nested) for key in names]
    return Table(columns, list(names.values()), range(len(rows)), omitted=omitted)


def _refuse_names(names: Sequence[str] | None, what: str) -> None:
    if names is not None:
        raise InvalidInput("invalid_option", f"columns has no effect on {what}; leave it out.")


def _check_names(names: Sequence[str] | None, width: int) -> None:
    if names is not None and len(names) != width:
        raise InvalidInput(
            "ragged_rows", f"columns has {len(names)} names but the rows have {width} cells; make them agree."
        )
