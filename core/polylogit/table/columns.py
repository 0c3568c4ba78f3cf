"""Rows as they arrive: named columns, each held as numbers or as coded cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, TypeAlias, cast, overload

import numpy as np

from polylogit.arrays import Floats, Ints, Mask, chunks
from polylogit.errors import InvalidInput, listing, quote
from polylogit.table.cells import Cell, as_keys, fold, marker_keys, marker_numbers
from polylogit.table.dates import iso_dates
from polylogit.table.notation import Dialect


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of float64 values, NaN where missing."""

    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints | Mask) -> "Numbers":
        return type(self)(self.values[rows])

    def without(self, na_values: Sequence[str]) -> "Numbers":
        """The column with its missing-value markers, such as -999, made missing."""
        markers = marker_numbers(na_values)
        return Numbers(np.where(np.isin(self.values, markers), np.nan, self.values)) if markers else self

    def as_cells(self) -> "Cells":
        distinct = np.unique(self.values)
        present = distinct[~np.isnan(distinct)]
        codes = np.searchsorted(present, self.values)
        return Cells(np.where(codes < len(present), codes, -1), present.tolist())


class Dates(Numbers):
    """Dates and times that arrived as such, in days since 1970 began in UTC."""

    def without(self, na_values: Sequence[str]) -> "Dates":
        return self

    def as_cells(self) -> "Cells":
        cells = super().as_cells()
        return Cells(cells.codes, iso_dates(np.array(cells.values)))


@dataclass(frozen=True, eq=False)
class Cells:
    """A column of any values: row i holds `values[codes[i]]`, or nothing where its code is -1."""

    codes: Ints
    values: Sequence[Cell]

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints | Mask) -> "Cells":
        taken = Cells(self.codes[rows], self.values)
        return taken.keeping(taken.counts() > 0)

    def without(self, na_values: Sequence[str]) -> "Cells":
        """The column with its missing-value markers, such as NA, made missing."""
        markers = marker_keys(na_values)
        if markers.isdisjoint(keys := as_keys(self.values)):
            return self
        return self.keeping(np.array([key not in markers for key in keys]))

    def as_cells(self) -> "Cells":
        return self

    def spread(self, per_value: Sequence[Any], missing: Any) -> Any:
        """An array with each row's entry of `per_value`, and `missing` for rows that hold nothing."""
        return np.array([*per_value, missing])[self.codes]

    def counts(self, weights: Floats | None = None) -> Floats:
        """How many rows, or how much weight, each value has."""
        return np.bincount(self.codes + 1, weights, len(self.values) + 1)[1:].astype(np.float64)

    def keeping(self, kept: Mask) -> "Cells":
        """The column with only those of its values. The others become missing."""
        if kept.all():
            return self
        codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[self.codes]
        return Cells(codes, [self.values[index] for index in np.flatnonzero(kept).tolist()])


Column: TypeAlias = Numbers | Cells


@dataclass(frozen=True, eq=False)
class Matrix(Sequence[Column]):
    """The columns of a float64 array of shape (rows, columns), which prediction reads as a whole."""

    values: Floats

    def __len__(self) -> int:
        return int(self.values.shape[1])

    @overload
    def __getitem__(self, index: int) -> Column: ...
    @overload
    def __getitem__(self, index: slice) -> "Matrix": ...
    def __getitem__(self, index: int | slice) -> "Column | Matrix":
        selected = self.values[:, index]
        return Matrix(selected) if isinstance(index, slice) else Numbers(selected)

    def transposed(self) -> Floats:
        """A copy in which each column is contiguous, made in pieces that fit the cache."""
        columns = np.empty(self.values.shape[::-1])
        for rows in chunks(*self.values.shape):
            columns[:, rows] = self.values[rows].T
        return columns


@dataclass(eq=False, slots=True)
class Table:
    """Columns of equal length.

    `header` is None for unnamed columns, which are then called x0, x1, and so on. `positions` gives each
    row's place in the whole input, from 0; messages count rows from 1. `textual` marks cells that were
    read from untyped text such as CSV, where "1" may mean the integer. `omitted` maps a column to
    the first row whose object lacked it; such cells are missing. `index` holds the places of a data frame's
    stored index, and `categorical` those of the columns whose type says that they are categories.
    """

    columns: Sequence[Column]
    header: Sequence[str] | None
    positions: range | Ints
    textual: bool = False
    omitted: Mapping[int, int] | None = None
    dialect: Dialect = Dialect()  # noqa: RUF009 (frozen)
    index: frozenset[int] = frozenset()
    categorical: frozenset[int] = frozenset()

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def names(self) -> list[str]:
        """Every column's name. One that has none is called after its place."""
        header = self.header or [""] * len(self.columns)
        return [name.strip() or f"x{index}" for index, name in enumerate(header)]

    def find(self, wanted: Iterable[str], purpose: str) -> list[int]:
        """Where each wanted column is, ignoring case and outer spaces unless only they tell two apart."""
        names = self.names
        by_key: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            by_key.setdefault(fold(name), []).append(index)
        found = []
        for name in map(str, wanted):
            matches = by_key.get(fold(name), [])
            if not matches:
                raise InvalidInput(
                    "missing_column",
                    f"Column {quote(name)} ({purpose}) is not among {listing(names, 12)}; "
                    "add it or correct the name.",
                )
            if len(matches) > 1:
                matches = [index for index in matches if names[index] == name.strip()]
            if len(matches) != 1:
                raise InvalidInput(
                    "duplicate_column", f"More than one column is called {quote(name)}; rename one of them."
                )
            found.append(matches[0])
        return found

    def take(self, rows: Ints | Mask) -> "Table":
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, positions=self.position_array()[rows])

    def position_array(self) -> Ints:
        positions = self.positions
        return np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions

    def row_number(self, row: int | np.integer[Any]) -> int:
        return int(self.positions[row]) + 1


def stack_tables(tables: Sequence[Table]) -> Table:
    """The rows of several tables with the same columns, one after another."""
    columns = [stack_columns(parts) for parts in zip(*(table.columns for table in tables), strict=True)]
    positions = np.concatenate([table.position_array() for table in tables])
    return replace(tables[0], columns=columns, positions=positions)


def stack_columns(parts: Sequence[Column]) -> Column:
    numbers = [part for part in parts if isinstance(part, Numbers) and type(part) is type(parts[0])]
    if len(numbers) == len(parts):
        return type(numbers[0])(np.concatenate([part.values for part in numbers]))
    coded = [part.as_cells() for part in parts]
    merged = cells_of([value for part in coded for value in part.values])
    starts = np.cumsum([0, *(len(part.values) for part in coded)])
    recoded = [
        np.append(merged.codes[start : start + len(part.values)], -1)[part.codes]
        for part, start in zip(coded, starts, strict=False)
    ]
    return Cells(np.concatenate(recoded), merged.values)


def cells_of(values: Iterable[Cell | None]) -> Cells:
    """Codes for a run of plain values. None and NaN are missing."""
    seen: dict[tuple[bool, Cell], int] = {}  # True equals 1 in Python, so booleans are told apart
    codes = [
        -1
        if value is None or value != value
        else seen.setdefault((isinstance(value, bool), value), len(seen))
        for value in values
    ]
    return Cells(np.array(codes, dtype=np.intp), [value for _, value in seen])


def texts_of(texts: Sequence[str | None], nothing: str | None = None) -> Cells:
    """The same for text alone, three times as fast. Cells that equal `nothing` are missing."""
    distinct = dict.fromkeys(texts)
    distinct.pop(nothing, None)
    values = cast(list[str], list(distinct))
    codes: dict[str | None, int] = {nothing: -1, **dict(zip(values, count()))}
    return Cells(np.fromiter(map(codes.__getitem__, texts), np.intp, len(texts)), values)
