"""Which rows are held out together, so that validation matches how the model will be used.

The search, validation and `test_size` all go by one `Holdout`: by time if it has a column of times, by group
if it has one of groups, and otherwise row by row, with copies of a row kept together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polylogit.arrays import Floats, Hashes, Ints, Mask
from polylogit.errors import InvalidInput, Notice, quote
from polylogit.features.feature import Role
from polylogit.preparation.draws import cell_hashes, fingerprints, priorities
from polylogit.table.columns import Numbers, Table
from polylogit.table.values import Batch, RowKeys

_LATEST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Fold:
    """A sample's rows to fit, and those to score. `groups` and `since` extend that to the whole table."""

    trained: Mask
    held: Mask
    groups: Hashes | None = None
    since: float | None = None

    def leave_out(self, batch: Batch) -> Batch:
        return replace(batch, weights=batch.weights * _sides(batch.keys, self.groups, self.since)[0])


@dataclass(frozen=True)
class Holdout:
    group: Role | None = None
    time: Role | None = None

    @property
    def is_by_rows(self) -> bool:
        return self.group is None and self.time is None

    def keys(self, table: Table, na_values: Sequence[str]) -> RowKeys:
        """A row with no group is one of its own, and a row with no time is among the earliest."""
        groups = times = None
        if self.group:
            cells = table.columns[self.group.index].without(na_values).as_cells()
            groups = np.where(cells.codes < 0, priorities(table.position_array(), 0), cell_hashes(cells))
        if self.time:
            column = self.time.typed(table.columns[self.time.index].without(na_values), table)
            assert isinstance(column, Numbers)
            times = np.where(np.isnan(column.values), -np.inf, column.values)
        return RowKeys(groups, times)

    def folds(self, keys: RowKeys, groups: Ints, labels: Ints, count: int, seed: int) -> list[Fold]:
        """Stratified folds that keep `groups` whole. By time, each is cut down to its latest rows."""
        since = None if keys.times is None else self.since(keys.times, _LATEST_SHARE)
        if since is not None and keys.groups is None:
            return [Fold(*_sides(keys, None, since), None, since)]
        mean_labels = np.bincount(groups, labels) / np.bincount(groups)
        order = np.lexsort((priorities(np.arange(len(mean_labels)), seed), mean_labels))
        indexes = (np.argsort(order) % count)[groups]
        folds = []
        for is_in in (indexes == index for index in range(count)):
            members = None if keys.groups is None else np.unique(keys.groups[is_in])
            trained, held = (~is_in, is_in) if members is None else _sides(keys, members, since)
            if held.any() and trained.any():
                folds.append(Fold(trained, held, members, since))
        if not folds and self.group:
            raise _too_few("group", self.group)
        return folds or [Fold(np.ones(len(labels), bool), np.ones(len(labels), bool))]

    def group_notice(self) -> Notice:
        return Notice(
            "grouped",
            f"An identifier repeats, so validation has {self.describe(False)[-1]} and tells how the "
            "model does on new ones; send group to choose another column, or none.",
        )

    def describe(self, has_copies: bool) -> list[str]:
        phrases = [f"the latest rows by {quote(self.time.name)} held out"] if self.time else []
        if self.group:
            phrases.append(f"rows with the same {quote(self.group.name)} held out together")
        return phrases or ["identical rows held out together"] * has_copies

    def since(self, times: Floats, share: float) -> float:
        """The time from which the rows come nearest to that share, with some left before it."""
        distinct, counts = np.unique(times, return_counts=True)
        if len(distinct) < 2 and self.time:
            raise _too_few("time", self.time)
        later = 1 - np.cumsum(counts[:-1]) / len(times)
        return float(distinct[1 + np.abs(later - share).argmin()])


def identity_keys(table: Table, keys: RowKeys, together: bool) -> Ints:
    """Rows with the same key are always held out together."""
    if keys.groups is not None:
        return keys.groups
    return fingerprints(table) if together else table.position_array()


def _sides(keys: RowKeys, groups: Hashes | None, since: float | None) -> tuple[Mask, Mask]:
    """The rows to fit, and those to score."""
    tests = [] if keys.groups is None or groups is None else [np.isin(keys.groups, groups)]
    if keys.times is not None and since is not None:
        tests.append(keys.times >= since)
    return ~np.logical_or.reduce(tests), np.logical_and.reduce(tests)


def _too_few(option: str, column: Role) -> InvalidInput:
    return InvalidInput(
        "invalid_option",
        f"The {option} column {quote(column.name)} has too few different values to hold some out; "
        "choose another.",
    )
