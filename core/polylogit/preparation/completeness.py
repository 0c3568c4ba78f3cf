"""Training on complete rows alone, as R and statsmodels do."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from polylogit.arrays import Mask
from polylogit.errors import InvalidInput, Notice, listing, quote
from polylogit.features.feature import Role
from polylogit.table.blocks import Dataset, Sums
from polylogit.table.cells import Cell
from polylogit.table.columns import Column, Numbers, Table
from polylogit.table.labelled import Examples


def needed_columns(table: Table, roles: Sequence[Role]) -> dict[int, str]:
    """Those that a complete row fills: not an empty column, nor a tick box, whose blank is an answer."""
    return {place: role.name for place, role in enumerate(roles) if _varies(table.columns[place])}


def complete_rows(needed: Mapping[int, str], examples: Examples) -> Examples:
    return examples.where(np.logical_not(_gaps(needed, examples).any(axis=0)))


def count_incomplete(
    blocks: Dataset[Examples], needed: Mapping[int, str], classes: Sequence[Cell]
) -> tuple[int, list[Notice]]:
    """Refuses to leave a class without rows."""
    n_incomplete, by_column, complete_by_class = blocks.sum(partial(_tally, needed, len(classes)))
    names = list(needed.values())
    columns = listing([names[index] for index in np.argsort(-by_column, kind="stable") if by_column[index]])
    if not complete_by_class.all():
        raise InvalidInput(
            "no_complete_rows",
            f"Every row of the class {quote(classes[complete_by_class.argmin()])} lacks a value in "
            f"{columns}; exclude such columns, or set missing to impute.",
        )
    message = (
        f"Rows left out for lacking a value in {columns}: {n_incomplete:,}. With missing impute they stay."
    )
    return n_incomplete, [Notice("incomplete_rows", message)] if n_incomplete else []


def _tally(needed: Mapping[int, str], n_classes: int, examples: Examples) -> Sums:
    gaps = _gaps(needed, examples)
    is_incomplete = gaps.any(axis=0)
    complete = np.bincount(examples.labels[~is_incomplete], None, n_classes)
    return Sums([int(np.count_nonzero(is_incomplete)), gaps.sum(axis=1), complete])


def _gaps(needed: Mapping[int, str], examples: Examples) -> Mask:
    """Of shape (columns, rows)."""
    gaps = [_is_missing(examples.table.columns[place]) for place in needed]
    return np.array(gaps, dtype=bool).reshape(len(needed), len(examples))


def _varies(column: Column) -> bool:
    if isinstance(column, Numbers):
        return bool(np.fmin.reduce(column.values) < np.fmax.reduce(column.values))
    return len(column.values) > 1


def _is_missing(column: Column) -> Mask:
    return np.isnan(column.values) if isinstance(column, Numbers) else column.codes < 0
