"""What each column is: a number, a category, or something that a model cannot learn from."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from polylogit.errors import InvalidInput, quote
from polylogit.features.feature import Dropped
from polylogit.options import Options, without_effect
from polylogit.table.cells import Cell, as_key, as_number, fold
from polylogit.table.columns import Cells, Column, Numbers, Table
from polylogit.table.faults import bad_cells, read_numbers

STRAY_REMEDY = "correct it, add it to na_values, or list the column in categorical or exclude"

_FEW_VALUES = 10  # a column with no more distinct values than this makes a sound category
_PROBED_VALUES = 200

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]+(\d\d?|{_MONTH})[-/., ]+(\d\d){{1,2}}"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d(:?\d\d)?)?"
_YEAR_MONTH = rf"(19|20)\d\d[-/](0\d|1[0-2])|(0?\d|1[0-2])[-/](19|20)\d\d|{_MONTH}[- ](\d\d){{1,2}}"
_DATE = re.compile(
    rf"([a-z]{{3,9}}, )?({_DAY}|{_MONTH} \d\d?,? \d{{4}})(,?[t ]{_TIME})?|{_TIME}|{_YEAR_MONTH}"
)
_FULL_YEAR = re.compile(r".*\d{4}.*")
_FORMATTED_NUMBER = r"[-+(−]?[$€£¥]? ?-?(\d{1,3}([,.' \xa0\u202f]\d{3})+|\d+)([.,]\d+)? ?[%$€£¥]?\)?"
_UNIT = re.compile(r"[a-z°/]{0,8}$")
_IDENTIFIER_NAME = re.compile(
    r"|#|no\.?|nr\.?|index|idx|key|unnamed: ?\d+|_*index_level_\d+_*"
    r"|(row|record|serial)[ ._-]?(names?|num(ber)?|no|index)?|id[ ._-].*|.*[ ._-]no\.?"
    # Any name that ends in "id", whatever its letter case, unless that is the end of a common word.
    r"|.*(?<!pa)(?<!ac)(?<!\bb)(?<!_b)(?<!lip)(?<!flu)(?<!liqu)(?<!sol)(?<!hum)(?<!gr)(?<!val)(?<!ro)id"
)


@dataclass(frozen=True)
class Role:
    index: int
    name: str
    type: Literal["number", "category", "boolean"]


def infer_roles(
    table: Table, options: Options, reserved: Collection[int]
) -> tuple[list[Role], list[Dropped]]:
    """The columns to learn from, and the others with the reason. `reserved` holds labels and weights."""
    names = table.names
    excluded = set(table.find(options.exclude, "in exclude")) if options.exclude else set()
    categorical = set(table.find(options.categorical, "in categorical")) if options.categorical else set()
    if options.features is None:
        wanted = [index for index in range(len(names)) if index not in reserved and index not in excluded]
    else:
        wanted = table.find(options.features, "in features")
        _check_features(wanted, {*reserved, *excluded}, names)
    for index in categorical - set(wanted):
        raise without_effect(f"{quote(names[index])} in categorical", "as that column is not a feature")
    if len({fold(name) for name in names}) < len(names):
        table.find([names[index] for index in wanted], "a feature")  # refuses names that cannot be told apart

    roles = []
    dropped = [Dropped(names[index], "listed in exclude") for index in sorted(excluded - set(reserved))]
    for index in wanted:
        column = table.columns[index].without(options.na_values)
        role = Role(index, names[index], "category")
        if index not in categorical:
            role = Role(index, role.name, _type_of(column, role.name, table))
            if options.features is None and (reason := _reason_to_drop(column, role, table)):
                dropped.append(Dropped(role.name, reason))
                continue
        roles.append(role)
    return roles, dropped


def _check_features(wanted: list[int], taken: set[int], names: list[str]) -> None:
    for index in wanted:
        if index in taken:
            raise InvalidInput(
                "invalid_option",
                f"features lists {quote(names[index])}, which is also the target, the weight, excluded "
                "or listed twice; leave it out.",
            )
        taken.add(index)


def _type_of(column: Column, name: str, table: Table) -> Literal["number", "category", "boolean"]:
    if isinstance(column, Cells):
        if column.values and all(as_key(value) in ("true", "false") for value in column.values):
            return "boolean"
        if not _is_meant_as_numbers(column):
            _refuse_formatted_numbers(column, name, table)
            return "category"
    values = read_numbers(column, name, table, STRAY_REMEDY)
    # One value or nothing is a tick box. Filling in the mean would erase all that it says.
    is_tick_box = np.isnan(values).any() and np.fmin.reduce(values) == np.fmax.reduce(values)
    return "category" if is_tick_box else "number"


def _is_meant_as_numbers(cells: Cells) -> bool:
    """Whether any other text is a stray, unlike "3+" beside 0, 1 and 2, or codes of digits and letters."""
    is_number = np.array([as_number(value) is not None for value in cells.values], dtype=bool)
    counts = cells.counts()
    numbers, strays = counts[is_number].sum(), counts[~is_number].sum()
    if strays == 0:
        return True
    if is_number.sum() <= _FEW_VALUES:
        return bool(strays <= max(1, 0.01 * numbers) and numbers >= 3 * strays)
    return bool(strays <= 0.1 * numbers or (~is_number).sum() <= max(3, 0.1 * is_number.sum()))


def _refuse_formatted_numbers(cells: Cells, name: str, table: Table) -> None:
    """Amounts such as $1,200.50 or 72 kg would otherwise be dropped as identifiers, or become levels."""
    if len(cells.values) <= _FEW_VALUES:
        return
    unit = _UNIT.findall(fold(str(cells.values[0]))[:100])[0]  # the same in every cell, unlike 12A and 14C
    if _mostly_match(re.compile(_FORMATTED_NUMBER + unit), cells):
        is_formatted = cells.spread([as_number(value) is None for value in cells.values], False)
        complaint = (
            "is not a plain number; save it without units or thousands separators, "
            "or list the column in categorical or exclude"
        )
        raise bad_cells("not_a_number", is_formatted, cells, name, table, complaint)


def _reason_to_drop(column: Column, role: Role, table: Table) -> str | None:
    is_named_as_identifier = table.header is not None and _IDENTIFIER_NAME.fullmatch(
        fold(table.header[role.index])[-100:]
    )
    if role.type == "number":
        is_identifier = is_named_as_identifier and _are_distinct_integers(column, role.name, table)
        return "an identifier: every row has its own whole number" if is_identifier else None
    if isinstance(column, Numbers):
        return None
    distinct = len({as_key(value) for value in column.values})
    # A few values that keep recurring, such as 1.2.10 or 1:20, are more likely versions, ratios or slots.
    recurs = distinct <= min(_FEW_VALUES, len(column) / 2)
    if _mostly_match(_DATE, column) and (not recurs or _mostly_match(_FULL_YEAR, column)):
        return "dates or times: derive a number from them, such as an age or a weekday"
    if distinct > _FEW_VALUES and distinct > column.counts().sum() / 2 and _is_prose(column):
        return "free text"
    if distinct > 0.6 * len(column) and (
        distinct > _FEW_VALUES or (is_named_as_identifier and distinct == len(column))
    ):
        return "an identifier: nearly every row has its own text"
    return None


def _are_distinct_integers(column: Column, name: str, table: Table) -> bool:
    values = read_numbers(column, name, table, STRAY_REMEDY)
    present = values[~np.isnan(values)]
    distinct = len(column.as_cells().values)  # as floats, long integers would run together
    # A few repeats are rows that were saved twice.
    return bool(distinct and distinct >= 0.9 * len(present) and (present == np.round(present)).all())


def _mostly_match(pattern: re.Pattern[str], cells: Cells) -> bool:
    matches = [pattern.fullmatch(fold(str(value))[:100]) is not None for value in _probe(cells)]
    return sum(matches) > 0.9 * len(matches)


def _is_prose(cells: Cells) -> bool:
    return bool(np.mean([len(str(value).split()) for value in _probe(cells)]) >= 5)


def _probe(cells: Cells) -> list[Cell]:
    return list(cells.values[:: len(cells.values) // _PROBED_VALUES + 1])
