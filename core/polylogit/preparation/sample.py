"""The share of the training rows that is searched and validated on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.preparation.draws import is_frequency_table, lowest, priorities, repeats_by_chance
from polylogit.preparation.holdout import Fold, Holdout, identity_keys
from polylogit.table.columns import Table
from polylogit.table.values import Batch

_UNEXPLAINED_IMPURITY = 0.5  # the share of the labels' Gini impurity that columns typically leave


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows as read (`drawn`) and as they arrived (`table`). `class_rows` counts the whole table."""

    drawn: Batch
    table: Table
    class_rows: Floats
    seed: int
    holdout: Holdout

    def __len__(self) -> int:
        return len(self.drawn)

    @cached_property
    def expansion(self) -> float:
        """How many of the whole table's rows each row stands for."""
        return float(self.class_rows.sum() / len(self))

    @cached_property
    def batch(self) -> Batch:
        """The rows, weighted back to the whole table's class shares."""
        if self.expansion == 1:
            return self.drawn
        return self.drawn.reweighted(self.class_rows / np.bincount(self.drawn.labels) / self.expansion)

    @cached_property
    def identical_together(self) -> bool:
        return not repeats_by_chance(self.table)

    @cached_property
    def groups(self) -> Ints:
        """For each row, the index of the set of rows that it is held out with."""
        keys = identity_keys(self.table, self.drawn.keys, self.identical_together)
        return np.unique(keys, return_inverse=True)[1]

    @cached_property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def effective_size(self) -> float:
        """How many independent rows would tell as much of the labels. Copies of a row count once.

        For groups this is the rows over the design effect (Kish, 1965): how much more the groups' totals of
        each class vary than those of unrelated rows would.
        """
        if self.holdout.group is None:
            return self.n_groups
        labels, sizes = self.drawn.labels, np.bincount(self.groups)
        shares = np.bincount(labels) / len(self)
        between = sum(
            np.square(np.bincount(self.groups, labels == label) - share * sizes).sum()
            for label, share in enumerate(shares)
        )
        design_effect = max(between / (len(self) * (1 - shares @ shares)), 1.0)
        return float(max(len(self) / design_effect, self.n_groups))

    @cached_property
    def independent_rows(self) -> float:
        """As `effective_size`, but as far as identical rows' labels differ, they are no copies and count."""
        labels, n_repeats = self.drawn.labels, len(self) - self.n_groups
        if self.holdout.group or not n_repeats:
            return self.effective_size
        cells, sizes = np.unique(self.groups + self.n_groups * labels, return_counts=True)
        within = (len(self) - (sizes**2 / np.bincount(self.groups)[cells % self.n_groups]).sum()) / n_repeats
        by_chance = _UNEXPLAINED_IMPURITY * (1 - (np.bincount(labels) ** 2).sum() / len(self) ** 2)
        return float(self.n_groups + n_repeats * min(within / by_chance, 1))

    def folds(self, count: int) -> list[Fold]:
        return self.holdout.folds(self.drawn.keys, self.groups, self.drawn.labels, count, self.seed)

    def unfolded(self, size: int) -> "Sample":
        """A frequency table as about `size` of the rows that it counts; any other sample as it is."""
        weights = self.drawn.weights
        if self.expansion > 1 or not is_frequency_table(self.table, self.drawn.labels, weights):
            return self
        copies = np.ceil(weights * min(1, size / weights.sum())).astype(int)
        rows = np.repeat(np.arange(len(self)), copies)
        drawn = replace(self.drawn, weights=weights / copies).take(rows)
        table = replace(self.table.take(rows), positions=range(len(rows)))
        return replace(self, drawn=drawn, table=table, class_rows=np.bincount(drawn.labels).astype(float))

    def thinned(self, size: int) -> "Sample":
        if len(self) <= size:
            return self
        priority = priorities(self.table.position_array(), self.seed)
        rows = np.flatnonzero(lowest(priority, self.drawn.labels, size))
        return replace(self, drawn=self.drawn.take(rows), table=self.table.take(rows))
