"""Telling a column of quantities from a category whose levels only look like numbers."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from polylogit.arrays import Mask
from polylogit.features.probing import FEW_VALUES, probe
from polylogit.table.amounts import Amounts
from polylogit.table.cells import fold
from polylogit.table.columns import Cells
from polylogit.table.notation import Amount, as_amount, is_currency

_MAX_STEPS = 100  # of a scale such as <1, 1, 2, ... 20, >20
_RECURRING_ROWS = 3
_is_lettered = re.compile(r"\d+[a-z]").fullmatch
_is_bound = re.compile(r"[<>≤≥~].*|.*\+").fullmatch
_is_address = re.compile(r"\+\d[\d ]{9,}|([12]?\d?\d\.){3}[12]?\d?\d").fullmatch  # a telephone or a computer
_is_usual_unit = re.compile(
    r"%|°[cf]?|[kcmµn]?[mgl]|[kmgt]b|[km]?wh?|m?s|sec|min|h|hr|hour|day|week|month|year|yr|"
    r"lb|oz|in|ft|yd|mi|mile|gal|mph|.*/.*"
).fullmatch


def are_words(cells: Cells) -> bool:
    """A quick verdict on a column of many values, where none of a sample is a number."""
    sample = probe(cells)
    return len(sample) < len(cells.values) and not any(as_amount(str(cell)) for cell in sample)


def are_codes(cells: Cells) -> bool:
    """Digits padded with zeros to three places or more, or recurring integers too long for a float."""
    if cells.values and all(_is_address(str(cell).strip()) for cell in probe(cells)):
        return True
    texts = [text for cell in cells.values if (text := str(cell).strip().removesuffix(".0"))[-1:].isdigit()]
    if not texts or not all(text.isascii() and text.lstrip("-").isdigit() for text in texts):
        return False
    recur = len(texts) <= max(FEW_VALUES, len(cells) / 2)
    padded = [text for text in texts if text[0] == "0" and len(text) > 2]
    if padded and min(map(len, padded)) == min(len(text) for text in texts if text != "0"):
        return recur or not any(text.startswith("00") for text in padded)  # else numbers of a fixed width
    return recur and any(len(text) > 15 and abs(float(text)) >= 2**53 for text in texts)


def are_meant_as_numbers(amounts: Amounts) -> bool:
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
    lettersare_codes = are_few or (len(letters) > 1 and not letters <= set("kmb"))
    units: Counter[str] = Counter()
    for amount, count in zip(parsed, amounts.cells.counts().tolist(), strict=True):
        if isinstance(amount, Amount) and amount.unit:
            units[amount.unit] += count
    words_are_text = len(units) > 1 and (are_few or not _are_units(units))
    return np.array(
        [
            amount is not None
            and not (lettersare_codes and _is_lettered(text))
            and not (words_are_text and isinstance(amount, Amount) and amount.unit)
            for amount, text in zip(parsed, texts, strict=True)
        ],
        dtype=bool,
    )


def _are_units(units: Counter[str]) -> bool:
    """Several words are units if all are usual ones, or if one of them follows nearly every number."""
    are_usual = all(is_currency(unit) or _is_usual_unit(unit) for unit in units)
    return are_usual or max(units.values()) >= 0.9 * units.total()


def _are_levels(amounts: Amounts, is_number: Mask, strays: Sequence[str]) -> bool:
    """Recurring codes such as 860xx or V57, or the open ends of a short scale of whole numbers."""
    numbers_recur = amounts.cells.counts()[is_number].sum() >= _RECURRING_ROWS * is_number.sum()
    if not (numbers_recur and all(re.search(r"\d", stray) for stray in strays)):
        return False
    if not any(map(_is_bound, strays)):
        return True
    numbers = [amounts.cells.values[index] for index in np.flatnonzero(is_number).tolist()]
    return len(numbers) <= _MAX_STEPS and not any(re.search(r"[.,]\d*[1-9]", str(cell)) for cell in numbers)
