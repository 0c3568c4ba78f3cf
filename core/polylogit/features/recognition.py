"""Which columns a model learns from, and the kind of each."""

import re
from collections.abc import Collection

import numpy as np

from polylogit.errors import InvalidInput, quote, without_effect
from polylogit.features.category import CategoryRole
from polylogit.features.feature import Dropped, Role
from polylogit.features.identifiers import identifies_rows
from polylogit.features.probing import FEW_VALUES, mostly_match, probe
from polylogit.kinds import kinds_of
from polylogit.options import Options
from polylogit.table.cells import as_key, fold
from polylogit.table.columns import Cells, Column, Table

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]+(\d\d?|{_MONTH})[-/., ]+(\d\d){{1,2}}"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d(:?\d\d)?)?"
_YEAR_MONTH = rf"(19|20)\d\d[-/](0\d|1[0-2])|(0?\d|1[0-2])[-/](19|20)\d\d|{_MONTH}[- ](\d\d){{1,2}}"
_DATE = re.compile(
    rf"([a-z]{{3,9}}, )?({_DAY}|{_MONTH} \d\d?,? \d{{4}})(,?[t ]{_TIME})?|{_TIME}|{_YEAR_MONTH}"
)
_FULL_YEAR = re.compile(r".*\d{4}.*")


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

    roles: list[Role] = []
    dropped = [Dropped(names[index], "listed in exclude") for index in sorted(excluded - set(reserved))]
    for index in wanted:
        column = table.columns[index].without(options.na_values)
        if index in categorical:
            roles.append(CategoryRole(index=index, name=names[index]))
            continue
        role = _recognise(column, index, names[index], table)
        if options.features is None and (reason := _reason_to_drop(column, role, table)):
            dropped.append(Dropped(role.name, reason))
        else:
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


def _recognise(column: Column, index: int, name: str, table: Table) -> Role:
    kinds: list[type[Role]] = sorted(kinds_of(Role), key=lambda kind: kind.precedence)
    return next(filter(None, (kind.recognise(column, index, name, table) for kind in kinds)))


def _reason_to_drop(column: Column, role: Role, table: Table) -> str | None:
    if isinstance(role, CategoryRole) and isinstance(column, Cells):
        distinct = len({as_key(value) for value in column.values})
        # A few values that keep recurring, such as 1.2.10 or 1:20, are more likely versions, ratios or slots.
        recurs = distinct <= min(FEW_VALUES, len(column) / 2)
        if mostly_match(_DATE, column) and (not recurs or mostly_match(_FULL_YEAR, column)):
            return "dates or times: derive a number from them, such as an age or a weekday"
        if distinct > FEW_VALUES and distinct > column.counts().sum() / 2 and _is_prose(column):
            return "free text"
    return identifies_rows(column, role, table)


def _is_prose(cells: Cells) -> bool:
    return bool(np.mean([len(str(value).split()) for value in probe(cells)]) >= 5)
