"""New rows read by a trained model's schema, with warnings for what the model has never seen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from polylogit.arrays import Floats
from polylogit.errors import InvalidInput, Notice, listing, quote
from polylogit.features.feature import Feature, Layout
from polylogit.features.numeric import NumericFeature
from polylogit.features.plain import Picker, PlainReader
from polylogit.table.columns import Matrix, Table
from polylogit.table.faults import BadCells, refusal
from polylogit.table.row_lists import NotPlain, RowLists
from polylogit.table.values import Values

_MAX_NOTICES = 10
_MAX_ARRANGEMENTS = 4


class _Arrangement(NamedTuple):
    places: list[int] | None  # of the features among a table's columns; None if they are all, in order
    pickers: list[Picker]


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
        with suppress(NotPlain):
            return Reading(self._read_plain(table), [])
        warnings: list[Notice] = []
        numbers, levels = [], []
        faults = []
        for feature, index in zip(self.features, self.match(table), strict=True):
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

    def _read_plain(self, table: Table) -> Values:
        columns = table.columns
        if type(columns) is RowLists:
            return self._plain.read_rows(columns.rows, self._arrangement(table).pickers)
        if type(columns) is Matrix:
            places = self._arrangement(table).places
            return self._plain.read_matrix(columns.values if places is None else columns.values[:, places])
        raise NotPlain

    def _arrangement(self, table: Table) -> _Arrangement:
        """Callers keep sending the same columns, so the last few matches are remembered."""
        key = len(table.columns) if table.header is None else tuple(table.header)
        if (found := self._arrangements.get(key)) is None:
            places = list(self.match(table))
            in_order = places == list(range(len(table.columns)))
            found = _Arrangement(None if in_order else places, self._plain.pickers(places))
            if len(self._arrangements) >= _MAX_ARRANGEMENTS:
                self._arrangements.clear()
            self._arrangements[key] = found
        return found

    @cached_property
    def _arrangements(self) -> dict[int | tuple[str, ...], _Arrangement]:
        return {}

    @cached_property
    def _plain(self) -> PlainReader:
        return PlainReader(self.features, self.layout.na_values)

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

    def match(self, table: Table) -> Sequence[int]:
        """Where each feature is among the table's columns."""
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
