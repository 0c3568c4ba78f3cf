"""A column of numbers, which may be written as amounts, percentages or measurements."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from polylogit.arrays import Floats, Mask
from polylogit.expression import Expression, NumberColumn
from polylogit.features.feature import RawColumn
from polylogit.features.numeric import NumericFeature, NumericRole
from polylogit.features.probing import FEW_VALUES
from polylogit.features.spellings import MAX_VERSIONS, told_apart
from polylogit.table.amounts import Amounts, notation_of, read_numbers
from polylogit.table.cells import as_key, fold, marker_numbers
from polylogit.table.columns import Cells, Column, Numbers, Table
from polylogit.table.notation import Amount, Notation, is_plain_number, names_a_postcode
from polylogit.table.row_lists import NotPlain

_MAX_UNITS = 4  # more words than this after numbers are streets or names
_MAX_STEPS = 100  # of a scale such as <1, 1, 2, ... 20, >20
_RECURRING_ROWS = 3
_is_lettered = re.compile(r"\d+[a-z]").fullmatch
_is_bound = re.compile(r"[<>≤≥~].*|.*\+").fullmatch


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
            amounts = Amounts(column, name, table)
            are_versions = len(column.values) <= MAX_VERSIONS and told_apart(column, raw.labels)
            if are_versions or _are_codes(column) or not _are_meant_as_numbers(amounts):
                return None
            notation = amounts.notation()
        else:
            notation = notation_of(column, name, table)
        role = cls(index=raw.index, name=name, notation=notation)
        values = role.typed(column, table).values
        # One value or nothing is a tick box. Filling in the mean would erase all that it says.
        is_tick_box = np.isnan(values).any() and np.fmin.reduce(values) == np.fmax.reduce(values)
        return None if is_tick_box else role

    def typed(self, column: Column, table: Table) -> Numbers:
        return Numbers(read_numbers(column, self.name, table, self.notation))

    def build(self, **statistics: Any) -> NumberFeature:
        return NumberFeature(notation=self.notation, **statistics)


def _are_codes(cells: Cells) -> bool:
    """Digits padded with zeros to three places or more, or recurring integers too long for a float."""
    texts = [text for cell in cells.values if (text := str(cell).strip().removesuffix(".0"))[-1:].isdigit()]
    if not texts or not all(text.isascii() and text.lstrip("-").isdigit() for text in texts):
        return False
    padded = [len(text) for text in texts if text[0] == "0" and len(text) > 2]
    if padded and min(padded) == min(len(text) for text in texts if text != "0"):
        return True
    is_long = any(len(text) > 15 and abs(float(text)) >= 2**53 for text in texts)
    return is_long and len(texts) <= max(FEW_VALUES, len(cells) / 2)


def _are_meant_as_numbers(amounts: Amounts) -> bool:
    """Whether other text is a fault to correct, and not the sign of a category."""
    cells, counts = amounts.cells, amounts.cells.counts()
    is_present = np.array([amount == amount for amount in amounts.parsed], dtype=bool)
    are_few = is_present.sum() <= min(FEW_VALUES, counts[is_present].sum() / 1.5)
    is_number = _numbers_among(amounts, are_few) & is_present
    is_stray = is_present & ~is_number
    if not (is_stray.any() and is_number.any()):
        return not is_stray.any()
    n_numbers, n_strays = counts[is_number].sum(), counts[is_stray].sum()
    if n_strays <= max(1, 0.01 * n_numbers) and n_numbers >= 3 * n_strays and is_number.sum() <= FEW_VALUES:
        return True
    if are_few or (is_number.sum() <= FEW_VALUES and n_numbers <= n_strays):
        return False
    strays = [fold(str(cells.values[index])) for index in np.flatnonzero(is_stray).tolist()]
    if is_number.sum() <= FEW_VALUES and n_numbers >= _RECURRING_ROWS * is_number.sum():
        return False
    if n_strays >= _RECURRING_ROWS * len(strays) and _are_levels(amounts, is_number, strays):
        return False
    kinds = {"<" if _is_bound(stray) else stray for stray in strays}
    return bool(n_strays <= 0.1 * n_numbers or len(kinds) <= max(3, 0.1 * is_number.sum()))


def _numbers_among(amounts: Amounts, are_few: bool) -> Mask:
    """Without the cells that only look like measurements: 12A beside 14C, 4G beside 5G, or 12 Main."""
    parsed, texts = amounts.parsed, [fold(str(cell)) for cell in amounts.cells.values]
    letters = {text[-1] for text in texts if _is_lettered(text)}
    letters_are_codes = are_few or (len(letters) > 1 and not letters <= set("kmb"))
    units = {amount.unit for amount in parsed if isinstance(amount, Amount)} - {""}
    words_are_text = len(units) > (1 if are_few else _MAX_UNITS)
    return np.array(
        [
            amount is not None
            and not (letters_are_codes and _is_lettered(text))
            and not (words_are_text and isinstance(amount, Amount) and amount.unit)
            for amount, text in zip(parsed, texts, strict=True)
        ],
        dtype=bool,
    )


def _are_levels(amounts: Amounts, is_number: Mask, strays: Sequence[str]) -> bool:
    """Recurring codes such as 860xx or V57, or the open ends of a short scale of whole numbers."""
    numbers_recur = amounts.cells.counts()[is_number].sum() >= _RECURRING_ROWS * is_number.sum()
    if not (numbers_recur and all(re.search(r"\d", stray) for stray in strays)):
        return False
    if not any(map(_is_bound, strays)):
        return True
    numbers = [amounts.cells.values[index] for index in np.flatnonzero(is_number).tolist()]
    return len(numbers) <= _MAX_STEPS and not any(re.search(r"[.,]\d*[1-9]", str(cell)) for cell in numbers)
