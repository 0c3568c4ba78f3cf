"""The share of the training rows that is searched and validated on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.preparation.draws import fingerprints, identity_keys, lowest, priorities, repeats_by_chance
from polylogit.table.columns import Table
from polylogit.table.values import Batch


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows as read (`drawn`) and as they arrived (`table`). `class_rows` counts the whole table."""

    drawn: Batch
    table: Table
    class_rows: Floats
    seed: int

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
        return np.unique(identity_keys(self.table, self.identical_together), return_inverse=True)[1]

    @cached_property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    def unfolded(self, size: int) -> "Sample":
        """A frequency table as about `size` of the rows that it counts; any other sample as it is.

        Held out whole, a row that stands for 900 cases would be predicted from the other class alone.
        """
        weights = self.drawn.weights
        if self.expansion > 1 or weights.max() == 1 or (weights % 1).any() or self.identical_together:
            return self
        if len(set(zip(fingerprints(self.table).tolist(), self.drawn.labels.tolist(), strict=True))) < len(
            self
        ):
            return self  # rows repeat, so each is one case, and its weight no count
        copies = np.ceil(weights * min(1, size / weights.sum())).astype(int)
        rows = np.repeat(np.arange(len(self)), copies)
        drawn = replace(self.drawn, weights=weights / copies).take(rows)
        table = replace(self.table.take(rows), positions=range(len(rows)))
        return Sample(drawn, table, np.bincount(drawn.labels).astype(float), self.seed)

    def thinned(self, size: int) -> "Sample":
        if len(self) <= size:
            return self
        priority = priorities(self.table.position_array(), self.seed)
        rows = np.flatnonzero(lowest(priority, self.drawn.labels, size))
        return Sample(self.drawn.take(rows), self.table.take(rows), self.class_rows, self.seed)
