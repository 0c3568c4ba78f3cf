"""A column of numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from polylogit.arrays import Floats
from polylogit.expression import Expression, NumberColumn
from polylogit.features.numeric import NumericFeature, NumericRole
from polylogit.features.probing import FEW_VALUES, mostly_match
from polylogit.table.cells import as_number, fold, marker_numbers
from polylogit.table.columns import Cells, Column, Numbers, Table
from polylogit.table.faults import bad_cells, read_numbers

STRAY_REMEDY = "correct it, add it to na_values, or list the column in categorical or exclude"

_FORMATTED_NUMBER = r"[-+(−]?[$€£¥]? ?-?(\d{1,3}([,.' \xa0\u202f]\d{3})+|\d+)([.,]\d+)? ?[%$€£¥]?\)?"
_UNIT = re.compile(r"[a-z°/]{0,8}$")


@dataclass(frozen=True, kw_only=True)
class NumberFeature(NumericFeature):
    type: Literal["number"] = "number"

    def read(self, column: Column, table: Table) -> Floats:
        return read_numbers(column, self.name, table, "correct it or leave the cell empty")

    def expression(self, na_values: Sequence[str]) -> Expression:
        return NumberColumn(self.name, marker_numbers(na_values))


@dataclass(frozen=True, kw_only=True)
class NumberRole(NumericRole):
    precedence = 50

    @classmethod
    def recognise(cls, column: Column, index: int, name: str, table: Table) -> Self | None:
        if isinstance(column, Cells) and not _is_meant_as_numbers(column):
            _refuse_formatted_numbers(column, name, table)
            return None
        values = read_numbers(column, name, table, STRAY_REMEDY)
        # One value or nothing is a tick box. Filling in the mean would erase all that it says.
        is_tick_box = np.isnan(values).any() and np.fmin.reduce(values) == np.fmax.reduce(values)
        return None if is_tick_box else cls(index=index, name=name)

    def typed(self, column: Column, table: Table) -> Numbers:
        return Numbers(read_numbers(column, self.name, table, STRAY_REMEDY))

    def build(self, **statistics: Any) -> NumberFeature:
        return NumberFeature(**statistics)


def _is_meant_as_numbers(cells: Cells) -> bool:
    """Whether any other text is a stray, unlike "3+" beside 0, 1 and 2, or codes of digits and letters."""
    is_number = np.array([as_number(value) is not None for value in cells.values], dtype=bool)
    counts = cells.counts()
    numbers, strays = counts[is_number].sum(), counts[~is_number].sum()
    if strays == 0:
        return True
    if is_number.sum() <= FEW_VALUES:
        return bool(strays <= max(1, 0.01 * numbers) and numbers >= 3 * strays)
    return bool(strays <= 0.1 * numbers or (~is_number).sum() <= max(3, 0.1 * is_number.sum()))


def _refuse_formatted_numbers(cells: Cells, name: str, table: Table) -> None:
    """Amounts such as $1,200.50 or 72 kg would otherwise be dropped as identifiers, or become levels."""
    if len(cells.values) <= FEW_VALUES:
        return
    unit = _UNIT.findall(fold(str(cells.values[0]))[:100])[0]  # the same in every cell, unlike 12A and 14C
    if mostly_match(re.compile(_FORMATTED_NUMBER + unit), cells):
        is_formatted = cells.spread([as_number(value) is None for value in cells.values], False)
        complaint = (
            "is not a plain number; save it without units or thousands separators, "
            "or list the column in categorical or exclude"
        )
        raise bad_cells("not_a_number", is_formatted, cells, name, table, complaint)
