"""Columns that say which row, or whose row, this is. A model could only memorise them."""

import re

import numpy as np

from polylogit.features.feature import Role
from polylogit.features.number import NumberRole
from polylogit.features.numeric import NumericRole
from polylogit.features.probing import FEW_VALUES
from polylogit.table.cells import as_key, fold
from polylogit.table.columns import Column, Numbers, Table

_IDENTIFIER_NAME = re.compile(
    r"|#|no\.?|nr\.?|index|idx|key|unnamed: ?\d+|_*index_level_\d+_*"
    r"|(row|record|serial)[ ._-]?(names?|num(ber)?|no|index)?|id[ ._-].*|.*[ ._-]no\.?"
    # Any name that ends in "id", whatever its letter case, unless that is the end of a common word.
    r"|.*(?<!pa)(?<!ac)(?<!\bb)(?<!_b)(?<!lip)(?<!flu)(?<!liqu)(?<!sol)(?<!hum)(?<!gr)(?<!val)(?<!ro)id"
)


def identifies_rows(column: Column, role: Role, table: Table) -> str | None:
    """Why the column is taken for an identifier of single rows, if it is."""
    is_named = table.header is not None and _IDENTIFIER_NAME.fullmatch(fold(table.header[role.index])[-100:])
    if isinstance(role, NumberRole) and is_named and _are_distinct_integers(column, role, table):
        return "an identifier: every row has its own whole number"
    if isinstance(role, NumericRole) or isinstance(column, Numbers):
        return None
    distinct = len({as_key(value) for value in column.values})
    if distinct > 0.6 * len(column) and (distinct > FEW_VALUES or (is_named and distinct == len(column))):
        return "an identifier: nearly every row has its own text"
    return None


def _are_distinct_integers(column: Column, role: NumberRole, table: Table) -> bool:
    values = role.typed(column, table).values
    present = values[~np.isnan(values)]
    distinct = len(column.as_cells().values)  # as floats, long integers would run together
    # A few repeats are rows that were saved twice.
    return bool(distinct and distinct >= 0.9 * len(present) and (present == np.round(present)).all())
