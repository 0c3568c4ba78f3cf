"""The rows that `test_size` keeps out of the search and the fit."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from polylogit.arrays import Floats, Hashes, Ints, Mask
from polylogit.errors import InvalidInput
from polylogit.preparation.draws import is_frequency_table, priorities, repeats_by_chance
from polylogit.preparation.holdout import Holdout, identity_keys
from polylogit.table.labelled import Examples


def split_for_test(
    holdout: Holdout, survey: Examples, share: float, seed: int, is_whole_table: bool
) -> "RowSplit | CaseSplit":
    if survey.keys.times is not None:
        return RowSplit(holdout.since(survey.keys.times, share), holdout.describe(False)[0])
    split: RowSplit | CaseSplit
    if (
        holdout.is_by_rows
        and is_whole_table
        and is_frequency_table(survey.table, survey.labels, survey.weights)
    ):
        split = CaseSplit(share, seed)
    else:
        together = not repeats_by_chance(survey.table)
        description = ", ".join(["a random share of the rows", *holdout.describe(together)])
        split = RowSplit(0, description, together=together, seed=seed)
        order = split.order(survey)
        if is_whole_table:
            split = replace(split, chosen=_stratified(order, survey.labels, share))
        else:
            split = replace(split, since=np.sort(order)[int(len(order) * (1 - share))])
    if not len(split.test(survey)):
        raise InvalidInput(
            "invalid_option", f"test_size {share:g} leaves no row to test on; raise it or send more rows."
        )
    return split


@dataclass(frozen=True, eq=False)
class RowSplit:
    """Tests the rows whose place in `order` is among the `chosen`, or else those from `since` on."""

    since: float
    description: str
    chosen: Hashes | None = None
    together: bool = False
    seed: int = 0

    def order(self, examples: Examples) -> Floats | Hashes:
        """Each row's time, or a seeded hash that is the same for rows that belong together."""
        keys = examples.keys
        if keys.times is not None:
            return keys.times
        return priorities(identity_keys(examples.table, keys, self.together), self.seed)

    def is_test(self, examples: Examples) -> Mask:
        order = self.order(examples)
        return order >= self.since if self.chosen is None else np.isin(order, self.chosen)

    def test(self, examples: Examples) -> Examples:
        return examples.where(self.is_test(examples))

    def train(self, examples: Examples) -> Examples:
        return examples.where(~self.is_test(examples))


@dataclass(frozen=True)
class CaseSplit:
    """Tests each of the cases that a frequency table counts with the probability `share`."""

    share: float
    seed: int

    description = "a random share of the cases that the weights count"

    def test(self, examples: Examples) -> Examples:
        return _with_counts(examples, self._tested(examples))

    def train(self, examples: Examples) -> Examples:
        return _with_counts(examples, examples.weights - self._tested(examples))

    def _tested(self, examples: Examples) -> Floats:
        uniform = priorities(examples.table.position_array(), self.seed) / 2.0**64
        return np.asarray(scipy.stats.binom.ppf(uniform, examples.weights, self.share))


def _with_counts(examples: Examples, counts: Floats) -> Examples:
    return replace(examples, weights=counts).where(counts > 0)


def _stratified(order: Floats | Hashes, labels: Ints, share: float) -> Hashes:
    """The first in `order` of each class, up to the share. A set of rows counts for its rarest class."""
    distinct, sets, sizes = np.unique(order, return_inverse=True, return_counts=True)
    by_rarity = np.argsort(np.bincount(labels), kind="stable")
    rarest = np.full(len(distinct), len(by_rarity))
    np.minimum.at(rarest, sets, np.argsort(by_rarity)[labels])
    strata = by_rarity[rarest]
    chosen, wanted = [], 0.0
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        totals = np.append(0, np.cumsum(sizes[members]))
        wanted += totals[-1] * share  # what one class misses of its share, the next makes up
        count = np.abs(totals[:-1] - wanted).argmin()  # every class keeps rows to train on
        wanted -= totals[count]
        chosen.append(distinct[members[:count]])
    return np.concatenate(chosen)
