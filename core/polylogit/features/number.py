"""A column of numbers, which may be written as amounts, percentages or measurements."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from polylogit.arrays import Floats
from polylogit.expression import Expression, NumberColumn
from polylogit.features.feature import RawColumn
from polylogit.features.numeric import NumericFeature, NumericRole
from polylogit.features.quantities import are_codes, are_meant_as_numbers, are_words
from polylogit.features.spellings import MAX_VERSIONS, told_apart
from polylogit.table.amounts import Amounts, notation_of, read_numbers
from polylogit.table.cells import as_key, fold, marker_numbers
from polylogit.table.columns import Cells, Column, Numbers, Table
from polylogit.table.notation import Notation, is_plain_number, names_a_postcode
from polylogit.table.row_lists import NotPlain


@dataclass(frozen=True, kw_only=True)
class NumberFeature(NumericFeature):
    notation: Notation = Notation()  # noqa: RUF009 (frozen)
    type: Literal["number"] = "number"

    def read(self, column: Column, table: Table) -> Floats:
        return read_numbers(column, self.name, table, self.notation, (self.low, self.high))

    def read_plain(self, cells: list[Any], markers: Container[str]) -> Iterator[float | None]:
        for cell in cells:
            if type(cell) is bool:
                raise NotPlain
            if type(cell) is not str:
                yield cell
            elif self.notation.decimal == "." and is_plain_number(cell):
                yield float(cell)
            elif as_key(cell) in markers:
                yield None
            else:
                raise NotPlain

    def expression(self, na_values: Sequence[str]) -> Expression:
        written = self.notation
        return NumberColumn(
            self.name, marker_numbers(na_values), written.decimal, written.grouped, written.unit
        )

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"unit": self.notation.unit or None}


@dataclass(frozen=True, kw_only=True)
class NumberRole(NumericRole):
    notation: Notation

    precedence = 50

    @classmethod
    def recognise(cls, raw: RawColumn) -> Self | None:
        column, name, table = raw.column, raw.name, raw.table
        if names_a_postcode(fold(name)):
            return None
        if isinstance(column, Cells):
            are_versions = len(column.values) <= MAX_VERSIONS and told_apart(column, raw.labels)
            if are_versions or are_words(column) or are_codes(column):
                return None
            if not are_meant_as_numbers(amounts := Amounts(column, name, table)):
                return None
            notation = amounts.notation()
            values = amounts.read(notation)
        else:
            notation = notation_of(column, name, table)
            values = read_numbers(column, name, table, notation)
        # One value or nothing is a tick box. Filling in the mean would erase all that it says.
        is_tick_box = np.isnan(values).any() and np.fmin.reduce(values) == np.fmax.reduce(values)
        return None if is_tick_box else cls(index=raw.index, name=name, notation=notation)

    def typed(self, column: Column, table: Table) -> Numbers:
        return Numbers(read_numbers(column, self.name, table, self.notation))

    def build(self, **statistics: Any) -> NumberFeature:
        return NumberFeature(notation=self.notation, **statistics)
