"""Rows once a model's features have read them: numbers and level codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polylogit.arrays import Floats, Hashes, Ints, Mask

AVERAGE_LEVEL = -1


@dataclass(eq=False, slots=True)  # not frozen, which would slow every one-row prediction
class Values:
    """`numbers` has a row for each numeric feature, and `levels` one for each category.

    `numbers` is NaN where missing, which `complete` rules out. `levels` holds indexes or AVERAGE_LEVEL.
    """

    numbers: Floats
    levels: Ints
    complete: bool

    @classmethod
    def of(cls, numbers: Sequence[Floats], levels: Sequence[Ints], n_rows: int) -> "Values":
        matrix = np.array(numbers, dtype=np.float64).reshape(len(numbers), n_rows)
        codes = np.array(levels, dtype=np.int32).reshape(len(levels), n_rows)
        return cls(matrix, codes, complete=not np.isnan(matrix).any())

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def take(self, rows: slice | Ints | Mask) -> "Values":
        levels = self.levels[:, rows] if len(self.levels) else self.levels
        return Values(self.numbers[:, rows], levels, self.complete)


@dataclass(frozen=True, eq=False)
class RowKeys:
    """Each row's group, as a hash, and its time, where validation goes by them."""

    groups: Hashes | None = None
    times: Floats | None = None

    def take(self, rows: slice | Ints | Mask) -> "RowKeys":
        return RowKeys(
            None if self.groups is None else self.groups[rows],
            None if self.times is None else self.times[rows],
        )


NO_KEYS = RowKeys()


@dataclass(frozen=True, eq=False)
class Batch:
    """Values with their class indexes and weights."""

    values: Values
    labels: Ints
    weights: Floats
    keys: RowKeys = NO_KEYS

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: slice | Ints | Mask) -> "Batch":
        return Batch(self.values.take(rows), self.labels[rows], self.weights[rows], self.keys.take(rows))

    def reweighted(self, class_weights: Floats | None) -> "Batch":
        if class_weights is None:
            return self
        return replace(self, weights=self.weights * class_weights[self.labels])
