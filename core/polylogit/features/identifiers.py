"""Columns that say which row, or whose row, this is. A model could only memorise them."""

import re
from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from polylogit.features.feature import RawColumn, Role
from polylogit.features.number import NumberRole
from polylogit.features.numeric import NumericRole
from polylogit.features.probing import FEW_VALUES, probe
from polylogit.table.cells import as_keys, as_number, fold
from polylogit.table.columns import Cells, Column, Numbers, Table
from polylogit.table.notation import names_a_postcode

_IDENTIFIER_NAME = re.compile(
    r"|#|no\.?|nr\.?|index|idx|key|unnamed: ?\d+|_*index_level_\d+_*"
    r"|(row|record|serial)[ ._-]?(names?|num(ber)?|no|index)?|id[ ._-].*|.*[ ._-]no\.?"
    # Any name that ends in "id", whatever its letter case, unless that is the end of a common word.
    r"|.*(?<!pa)(?<!ac)(?<!\bb)(?<!_b)(?<!lip)(?<!flu)(?<!liqu)(?<!sol)(?<!hum)(?<!gr)(?<!val)(?<!ro)id"
)

# These match a name's words, in lower case and joined by spaces.
_PERSON = (
    "customer|cust|client|user|patient|subject|subj|person|participant|respondent|employee|student|member|"
    "visitor|applicant|borrower|subscriber|player|driver|individual"
)
_UNIT = "account|acct|household|hh|family|policy|loan|card|device|session|case|order|phone|machine|serial"
_CODE = "id|no|nr|nbr|num|number|key|ref|hash|name|code"
_NAMES_A_SUBJECT = re.compile(
    rf"(.* )?({_PERSON}|{_UNIT}) ?({_CODE})|id ?({_PERSON}|{_UNIT})|[pu]?id|[gu]uid|ssn"
)
_NAMES_A_THING = re.compile(rf"{_PERSON}|(full )?name|phone|(.* )?e ?mail( address)?|.* (id|[gu]uid)|id .*")
_NAMES_A_KIND = re.compile(
    r"\b(type|kind|category|cat|class|status|source|level|state|region|country|city|zip|reason|disposition"
    r"|date|time|day|week|month|year|period)\b"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_PERSONAL_VALUE = re.compile(r"[^@\s]+@[^@\s]+\.\w+|[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12,}", re.IGNORECASE)

_FEWEST_SUBJECTS = 5
_FEWEST_UNNAMED = 30
_MOST_ROWS_EACH = 200  # with more, a store or a product is a category that can be learnt
_REPEATED_SHARE = 0.01  # fewer repeats than this are rows that were saved twice
_COMPARED_ROWS = 20_000


class Clue(IntEnum):
    """Why a column is taken for an identifier. Of several that repeat, the lowest becomes the group."""

    SUBJECT = 0  # named after a person or an account, or holding e-mail addresses or UUIDs
    THING = 1  # any other name of an identifier
    DETERMINES_OTHERS = 2
    NEARLY_UNIQUE = 3


def clue_in_itself(raw: RawColumn) -> Clue | None:
    """From the name and the look of a column whose values may repeat."""
    words = " ".join(_WORD.findall(raw.name[-100:])).lower() if raw.table.header else ""
    is_subject = bool(_NAMES_A_SUBJECT.fullmatch(words))
    is_thing = bool(_NAMES_A_THING.fullmatch(words)) and not _NAMES_A_KIND.search(words)
    if isinstance(raw.column, Cells) and len(raw.column.values) > FEW_VALUES:
        values = probe(raw.column)
        if (
            sum(bool(_PERSONAL_VALUE.fullmatch(str(value).strip()[:320])) for value in values)
            > len(values) / 2
        ):
            return Clue.SUBJECT
    if not (is_subject or is_thing):
        return None
    cells = raw.column.as_cells()
    if any(not (as_number(value) or 0.0).is_integer() for value in probe(cells)):
        return None
    if is_subject and len(cells.values) >= _FEWEST_SUBJECTS:
        return Clue.SUBJECT
    return Clue.THING if len(cells.values) > max(FEW_VALUES, len(cells) / _MOST_ROWS_EACH) else None


def determines_others(raw: RawColumn, others: Iterable[Column]) -> bool:
    """Whether rows with the same text also agree in half of the other columns, as one customer's rows do."""
    cells = raw.column
    if not isinstance(cells, Cells) or len(cells.values) < max(_FEWEST_UNNAMED, len(cells) / _MOST_ROWS_EACH):
        return False
    codes = cells.codes[:_COMPARED_ROWS]
    _, first_rows, places = np.unique(codes, return_index=True, return_inverse=True)
    later = np.flatnonzero((first_rows[places] < np.arange(len(codes))) & (codes >= 0))
    if len(later) < _FEWEST_UNNAMED or names_a_postcode(fold(raw.name)):
        return False
    earlier, agreeing = first_rows[places[later]], []
    for other in others:
        values = other.values if isinstance(other, Numbers) else other.codes
        repeated = values[later]
        agrees = np.array_equal(repeated, values[earlier], equal_nan=True)
        agreeing.append(agrees and len(np.unique(repeated)) > 1)
    return sum(agreeing) >= max(2, len(agreeing) / 2)


def count_repeating(raw: RawColumn) -> int | None:
    """The number of different values, if they repeat. A sample of a table shows only some of its repeats."""
    cells = raw.column.as_cells()
    repeats = np.count_nonzero(cells.codes >= 0) - len(cells.values)
    sampled_share = len(cells) / (int(raw.table.positions[-1]) + 1)
    return len(cells.values) if repeats > _REPEATED_SHARE * sampled_share * len(cells) else None


def identifies_rows(column: Column, role: Role, table: Table) -> str | None:
    """Why the column is taken for an identifier of single rows, if it is."""
    is_named = table.header is not None and _IDENTIFIER_NAME.fullmatch(fold(table.header[role.index])[-100:])
    if isinstance(role, NumberRole) and is_named and _are_distinct_integers(column, role, table):
        return "an identifier: every row has its own whole number"
    if isinstance(role, NumericRole) or isinstance(column, Numbers):
        return None
    if is_nearly_unique(column) or (is_named and _count_keys(column) == len(column)):
        return "an identifier: nearly every row has its own text"
    return None


def is_nearly_unique(column: Column) -> bool:
    least = max(0.6 * len(column), FEW_VALUES)
    return isinstance(column, Cells) and len(column.values) > least and _count_keys(column) > least


def _count_keys(cells: Cells) -> int:
    return len(set(as_keys(cells.values)))


def _are_distinct_integers(column: Column, role: NumberRole, table: Table) -> bool:
    values = role.typed(column, table).values
    present = values[~np.isnan(values)]
    distinct = len(column.as_cells().values)  # as floats, long integers would run together
    # A few repeats are rows that were saved twice.
    return bool(distinct and distinct >= 0.9 * len(present) and (present == np.round(present)).all())
