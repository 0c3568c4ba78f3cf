"""New rows read by a trained model's schema, with warnings for what the model has never seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylogit.arrays import Floats, chunks
from polylogit.errors import InvalidInput, Notice, listing, quote
from polylogit.features.feature import Feature, Layout
from polylogit.features.number import NumberFeature
from polylogit.features.numeric import NumericFeature
from polylogit.table.cells import marker_numbers
from polylogit.table.columns import Matrix, Table
from polylogit.table.faults import BadCells, refusal
from polylogit.table.values import Values

_MAX_NOTICES = 10
_NO_LEVELS = np.empty((0, 0), np.int32)


@dataclass(eq=False, slots=True)
class Reading:
    values: Values
    warnings: list[Notice]

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Reader:
    """`reach` holds the bounds that numbers are kept within, as `Basis.reach` gives them."""

    features: Sequence[Feature]
    layout: Layout
    reach: tuple[Floats, Floats]

    def read(self, table: Table) -> Reading:
        if isinstance(table.columns, Matrix) and self._is_ready(table.columns.values, table.header):
            return Reading(Values(table.columns.values.T, _NO_LEVELS, True), [])
        warnings: list[Notice] = []
        numbers, levels = [], []
        faults = []
        for feature, index in zip(self.features, self._match(table), strict=True):
            column = table.columns[index].without(self.layout.na_values)
            try:
                read = feature.read(column, table)
            except BadCells as error:
                faults.append(error.fault)
                continue
            warnings += feature.check(read, column, table)
            if isinstance(feature, NumericFeature):
                numbers.append(read)
            else:
                levels.append(read)
        if faults:
            raise refusal(faults)
        values = Values.of(numbers, levels, len(table))
        if warnings:  # no number is out of reach without one
            values.numbers.clip(*self.reach, out=values.numbers)
        return Reading(values, _brief(warnings))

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
        ranges = [feature.widened() for feature in self.features if isinstance(feature, NumberFeature)]
        if len(ranges) < len(self.features) or marker_numbers(self.layout.na_values):
            return None
        low, high = np.array(ranges).T
        return low[:, None], high[:, None]

    @cached_property
    def _names(self) -> list[str]:
        return [feature.name for feature in self.features]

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


def _brief(warnings: list[Notice]) -> list[Notice]:
    if len(warnings) <= _MAX_NOTICES:
        return warnings
    rest = Notice("more_warnings", f"{len(warnings) - _MAX_NOTICES:,} more columns have such values.")
    return [*warnings[:_MAX_NOTICES], rest]
