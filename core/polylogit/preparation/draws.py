"""Seeded choices of rows that do not depend on how a table is cut into blocks.

Every row gets a priority, a hash of its position and the seed. A sample is the rows of lowest priority.
"""

import math
import zlib
from functools import partial

import numpy as np

from polylogit.arrays import Floats, Hashes, Ints, Mask
from polylogit.table.blocks import Streamed, Sums
from polylogit.table.cells import as_key
from polylogit.table.columns import Column, Numbers, Table
from polylogit.table.labelled import Examples, stack_examples

_CLASS_SHARE = 0.02  # of a sample that each class is given, if it has the rows
_COARSE_VALUES = 12


def priorities(keys: Ints, seed: int) -> Hashes:
    return _mix(keys.astype(np.uint64) + _mix(np.array([seed + 1], dtype=np.uint64)))


def _mix(bits: Hashes) -> Hashes:
    """The SplitMix64 finaliser, a one-to-one scrambling of 64 bits."""
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def lowest(priority: Hashes, labels: Ints, size: int) -> Mask:
    """The `size` rows of lowest priority, topped up so that no class is too rare among them."""
    if len(priority) <= size:
        return np.ones(len(priority), dtype=bool)
    chosen: Mask = priority <= np.partition(priority, size - 1)[size - 1]
    class_rows = np.bincount(labels)
    wanted = np.minimum(class_rows, math.ceil(size * _CLASS_SHARE))
    for label in np.flatnonzero(np.bincount(labels[chosen], None, len(class_rows)) < wanted):
        rows = np.flatnonzero(labels == label)
        chosen[rows[np.argsort(priority[rows])[: wanted[label]]]] = True
    return chosen


def draw(examples: Examples, size: int, seed: int) -> Examples:
    if len(examples) <= size:
        return examples
    return examples.where(lowest(priorities(examples.table.position_array(), seed), examples.labels, size))


def draw_streamed(blocks: Streamed[Examples], class_rows: Floats, size: int, seed: int) -> Examples:
    """The same rows as `draw` takes from the whole table. Each block gives up only its likely members."""
    of_all, of_each = (
        count + 8 * count**0.5 for count in (size, size * _CLASS_SHARE)
    )  # 8 deviations to spare
    shares = np.maximum(of_all / class_rows.sum(), of_each / class_rows)
    (likely,) = blocks.sum(partial(_likely_members, shares, seed))
    return draw(stack_examples(likely), size, seed)


def _likely_members(shares: Floats, seed: int, examples: Examples) -> Sums:
    priority = priorities(examples.table.position_array(), seed) / 2.0**64
    return Sums([[examples.where(priority <= shares[examples.labels])]])


def fingerprints(table: Table) -> Hashes:
    """A number for each row that is the same for identical rows."""
    prints = np.zeros(len(table), dtype=np.uint64)
    for column in table.columns:
        prints = _mix(prints ^ cell_hashes(column))
    return prints


def cell_hashes(column: Column) -> Hashes:
    if isinstance(column, Numbers):
        # Adding zero makes -0.0 into 0.0, and NaN has many bit patterns.
        return np.where(np.isnan(column.values), np.inf, column.values + 0.0).view(np.uint64)
    checksums = [1 + zlib.crc32(as_key(value).encode(errors="replace")) for value in column.values]
    return np.asarray(column.spread(checksums, 0), dtype=np.uint64)


def repeats_by_chance(table: Table) -> bool:
    """Whether the columns allow so few different rows that identical ones are no sign of copying.

    Holding such rows out together would hide, say, every woman in first class from the model at once.
    """
    combinations = 1
    for column in table.columns:
        distinct = len(np.unique(cell_hashes(column)))
        combinations *= distinct
        if combinations > len(table) or (isinstance(column, Numbers) and distinct > _COARSE_VALUES):
            return False
    return True


def is_frequency_table(table: Table, labels: Ints, weights: Floats) -> bool:
    """Whether each row stands for as many cases as its weight.

    Held out whole, a row that stands for 900 cases would be predicted from the other class alone.
    """
    if weights.max() == 1 or (weights % 1).any() or not repeats_by_chance(table):
        return False
    # Where rows repeat, each is one case, and its weight is no count.
    return len(set(zip(fingerprints(table).tolist(), labels.tolist(), strict=True))) == len(table)
