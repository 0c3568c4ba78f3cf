"""New rows read by a trained model's schema, with warnings for what the model has never seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylogit.arrays import Floats, Ints, chunks
from polylogit.basis.basis import AVERAGE_LEVEL, Encoder, Values
from polylogit.errors import InvalidInput, Notice, listing, quote
from polylogit.features.feature import CategoryFeature, Layout, NumberFeature
from polylogit.table.cells import as_number
from polylogit.table.columns import Column, Matrix, Table
from polylogit.table.faults import cell_at, read_levels, read_numbers, row_list

_MAX_NOTICES = 10
_NO_LEVELS = np.empty((0, 0), np.int16)


@dataclass(eq=False, slots=True)
class Reading:
    values: Values
    warnings: list[Notice]

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Reader:
    encoder: Encoder
    layout: Layout
    na_values: Sequence[str]
    degree: int

    def read(self, table: Table) -> Reading:
        if isinstance(table.columns, Matrix) and self._is_ready(table.columns.values, table.header):
            return Reading(Values(table.columns.values.T, _NO_LEVELS, True), [])
        warnings: list[Notice] = []
        numbers_read, levels_read = [], []
        for feature, index in zip(self.encoder.features, self._match(table), strict=True):
            column = table.columns[index].without(self.na_values)
            if isinstance(feature, NumberFeature):
                numbers_read.append(self._numbers(feature, column, table, warnings))
            else:
                levels_read.append(_levels(feature, column, table, warnings))
        return Reading(gather(numbers_read, levels_read, len(table)), _brief(warnings))

    def reach(self, feature: NumberFeature) -> tuple[float, float]:
        """The bounds that values are held within, so distant that they only keep powers from overflowing."""
        return feature.widened(10 ** (100 / self.degree))

    def _is_ready(self, matrix: Floats, header: Sequence[str] | None) -> bool:
        """Whether the matrix holds the features in order, with nothing to fill in, refuse or warn of."""
        if self._usual_range is None or matrix.shape[1] != len(self._names):
            return False
        if not (len(self._layouts[len(self._names)]) == 1 if header is None else list(header) == self._names):
            return False
        low, high = self._usual_range
        for rows in chunks(*matrix.shape):
            part = np.ascontiguousarray(matrix[rows].T)  # numpy is slow over short last axes
            if np.count_nonzero((part >= low) & (part <= high)) < part.size:
                return False
        return True

    @cached_property
    def _usual_range(self) -> tuple[Floats, Floats] | None:
        if self.encoder.categories or any(as_number(text) is not None for text in self.na_values):
            return None
        low, high = np.array([number.widened() for number in self.encoder.numbers]).T
        return low[:, None], high[:, None]

    @cached_property
    def _names(self) -> list[str]:
        return [feature.name for feature in self.encoder.features]

    @cached_property
    def _layouts(self) -> dict[int, set[tuple[int, ...]]]:
        """For each width that unnamed rows may have, the places where the features could be."""
        orders = [self._names]
        if not self.layout.named:
            orders += [list(self.layout.columns), [c for c in self.layout.columns if c != self.layout.target]]
        layouts: dict[int, set[tuple[int, ...]]] = {}
        for order in orders:
            places = {name: index for index, name in enumerate(order)}
            layouts.setdefault(len(order), set()).add(tuple(places[name] for name in self._names))
        return layouts

    def _match(self, table: Table) -> Sequence[int]:
        if table.header is not None:
            indexes = table.find(self._names, "a feature of the model")
            for name, index in zip(self._names, indexes, strict=True):
                if table.omitted and index in table.omitted:
                    raise InvalidInput(
                        "missing_column",
                        f"Row {table.omitted[index] + 1} has no {quote(name)}; add it, if only as null.",
                    )
            return indexes
        width = len(table.columns)
        if width not in self._layouts:
            raise InvalidInput(
                "wrong_width",
                f"The rows have {width} unnamed columns but the model takes {len(self._names)} "
                f"({listing(self._names, 12)}); send those in that order, or name the columns.",
            )
        if len(self._layouts[width]) > 1:
            raise InvalidInput(
                "ambiguous_layout",
                f"{width} unnamed columns could be in the order of the features ({listing(self._names)}) "
                "or in that of the training table; name the columns.",
            )
        return next(iter(self._layouts[width]))

    def _numbers(
        self, feature: NumberFeature, column: Column, table: Table, warnings: list[Notice]
    ) -> Floats:
        values = read_numbers(column, feature.name, table, "correct it or leave the cell empty")
        low, high = feature.widened()
        if not np.count_nonzero(is_far := (values < low) | (values > high)):
            return values
        rows = np.flatnonzero(is_far)
        warnings.append(
            Notice(
                "out_of_range",
                f"{quote(feature.name)} is far outside the training data "
                f"({feature.low:g} to {feature.high:g}) in {row_list(table, rows)}, "
                f"such as {values[rows[0]]:g}; the prediction is an extrapolation.",
            )
        )
        return np.clip(values, *self.reach(feature))


def gather(numbers: Sequence[Floats], levels: Sequence[Ints], n_rows: int) -> Values:
    matrix = np.array(numbers, dtype=np.float64).reshape(len(numbers), n_rows)
    codes = np.array(levels, dtype=np.int16).reshape(len(levels), n_rows)
    return Values(matrix, codes, complete=not np.isnan(matrix).any())


def _levels(feature: CategoryFeature, column: Column, table: Table, warnings: list[Notice]) -> Ints:
    cells = column.as_cells()
    levels = read_levels(cells, feature)
    if np.count_nonzero(is_unseen := (levels == AVERAGE_LEVEL) & (cells.codes >= 0)):
        rows = np.flatnonzero(is_unseen)
        values = list(dict.fromkeys(cell_at(column, row) for row in rows[:5]))
        warnings.append(
            Notice(
                "unseen_level",
                f"{quote(feature.name)} has a value not seen in training in {row_list(table, rows)} "
                f"({listing(values)}); it is scored as the average level.",
            )
        )
    return levels


def _brief(warnings: list[Notice]) -> list[Notice]:
    if len(warnings) <= _MAX_NOTICES:
        return warnings
    rest = Notice("more_warnings", f"{len(warnings) - _MAX_NOTICES:,} more columns have such values.")
    return [*warnings[:_MAX_NOTICES], rest]
