"""The columns that say whose row this is and when it arose, which validation goes by."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from polylogit.errors import InvalidInput, quote
from polylogit.features.feature import RawColumn
from polylogit.features.identifiers import (
    Clue,
    clue_in_itself,
    count_repeating,
    is_nearly_unique,
    rows_agree,
)
from polylogit.table.columns import Table


@dataclass(frozen=True, order=True)
class Repeating:
    """An identifier whose values repeat. The least of several is the best group."""

    clue: Clue
    n_values: int
    index: int


def named_place(table: Table, name: str | None, option: str, taken: Collection[int]) -> list[int]:
    """The place of the column that an option names, if it names one."""
    places = [] if name is None else table.find([name], f"the {option}")
    if any(place in taken for place in places):
        raise InvalidInput(
            "invalid_option", f"{option} names {quote(name)}, which has another use; choose another column."
        )
    return places


def repeating_identifiers(columns: Mapping[int, RawColumn], categories: Collection[int]) -> list[Repeating]:
    """Among `columns`. Only those that would be `categories` are judged by more than their name and look."""
    found = []
    for index, raw in columns.items():
        clue = clue_in_itself(raw)
        if clue is None and index in categories:
            if is_nearly_unique(raw.column):
                clue = Clue.NEARLY_UNIQUE
            elif rows_agree(raw, (other.column for other in columns.values() if other is not raw)):
                clue = Clue.ROWS_AGREE
        if clue is not None and (n_values := count_repeating(raw)):
            found.append(Repeating(clue, n_values, index))
    return sorted(found)
