"""Reading rows that need no remark, in a number of numpy steps that does not grow with the columns."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import cycle
from operator import getitem, iadd, itemgetter
from types import NoneType
from typing import Any, TypeAlias

import numpy as np

from polylogit.arrays import Floats, chunks
from polylogit.features.feature import Feature
from polylogit.features.number import NumberFeature
from polylogit.features.numeric import NumericFeature
from polylogit.table.cells import Cell, as_text, marker_keys, marker_numbers
from polylogit.table.columns import Table
from polylogit.table.conversion import as_column
from polylogit.table.row_lists import NotPlain
from polylogit.table.values import Values

Picker: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]  # takes some cells from a row

_NO_LEVELS = np.empty((0, 0), np.int32)
_NUMBER_TYPES = {float, int, NoneType}
_MOST_SPELLINGS = 1000  # remembered for one category
_LONGEST_SPELLING = 200


class PlainReader:
    """Gives what the features would give column by column, or raises NotPlain."""

    def __init__(self, features: Sequence[Feature], na_values: Sequence[str]) -> None:
        self._is_numeric = [isinstance(feature, NumericFeature) for feature in features]
        self._numeric = [feature for feature in features if isinstance(feature, NumericFeature)]
        self._takes_numbers = all(isinstance(feature, NumberFeature) for feature in self._numeric)
        self._codes = [_Codes(each, na_values) for each in features if not isinstance(each, NumericFeature)]
        self._markers = marker_keys(na_values)
        self._has_numeric_markers = bool(marker_numbers(na_values))
        ranges = np.array([feature.widened() for feature in self._numeric]).reshape(-1, 2)
        self._may_be_missing = np.array([each.missing_share != 0 for each in self._numeric], bool)[:, None]
        self._low, self._high = ranges[:, :1].copy(), ranges[:, 1:].copy()

    def pickers(self, places: Sequence[int]) -> list[Picker]:
        """What takes the numeric cells from a row, and the others, given each feature's place in it."""
        pairs = list(zip(places, self._is_numeric, strict=True))
        return [_picker([place for place, kind in pairs if kind == wanted]) for wanted in (True, False)]

    def read_matrix(self, matrix: Floats) -> Values:
        """`matrix` has the features' columns, in order."""
        if self._codes or not self._takes_numbers:
            raise NotPlain
        # Copied in pieces, since numpy is slow over short last axes.
        parts = (np.ascontiguousarray(matrix[rows].T) for rows in chunks(*matrix.shape))
        return Values(matrix.T, _NO_LEVELS, all([self._check(part) for part in parts]))  # noqa: C419

    def read_rows(self, rows: Sequence[Any], pickers: Sequence[Picker]) -> Values:
        cells: list[Any] = reduce(iadd, map(pickers[0], rows), [])
        if not (self._takes_numbers and _NUMBER_TYPES.issuperset(map(type, cells))):
            step = len(self._numeric)
            for index, feature in enumerate(self._numeric):
                cells[index::step] = feature.read_plain(cells[index::step], self._markers)
        try:
            numbers = np.array(cells, np.float64).reshape(len(rows), -1).T
        except OverflowError:
            raise NotPlain from None
        return Values(numbers, self._levels(rows, pickers[1]), self._check(numbers))

    def _levels(self, rows: Sequence[Any], picker: Picker) -> Any:
        if not self._codes:
            return _NO_LEVELS
        cells: list[Any] = reduce(iadd, map(picker, rows), [])
        if bool in map(type, cells):  # as a key, True is 1
            cells = [as_text(cell) if type(cell) is bool else cell for cell in cells]
        codes = np.fromiter(map(getitem, cycle(self._codes), cells), np.int32, len(cells))
        return codes.reshape(len(rows), -1).T

    def _check(self, numbers: Floats) -> bool:
        """Whether none of the (features, rows) numbers is missing."""
        if self._has_numeric_markers:
            raise NotPlain
        n_others = numbers.size - np.count_nonzero((numbers >= self._low) & (numbers <= self._high))
        if n_others and n_others > np.count_nonzero(np.isnan(numbers) & self._may_be_missing):
            raise NotPlain
        return not n_others


class _Codes(dict[Cell | None, int]):
    """What a category has made of each spelling that it knows."""

    def __init__(self, feature: Feature, na_values: Sequence[str]) -> None:
        self._feature = feature
        self._na_values = na_values

    def __missing__(self, cell: Cell | None) -> int:
        column = as_column([cell]).without(self._na_values)
        table = Table([column], None, range(1))
        codes = self._feature.read(column, table)
        if any(self._feature.check(codes, column, table)):
            raise NotPlain
        if len(self) >= _MOST_SPELLINGS or len(str(cell)) > _LONGEST_SPELLING or cell != cell:
            raise NotPlain
        return self.setdefault(cell, int(codes[0]))


def _picker(places: Sequence[int]) -> Picker:
    start = places[0] if places else 0
    is_run = list(places) == list(range(start, start + len(places)))
    return itemgetter(slice(start, start + len(places))) if is_run else itemgetter(*places)
