"""How the training rows were distributed, which a model stores instead of them in order to tell drift."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polylogit.arrays import Floats

_BINS = 10


@dataclass(frozen=True)
class Histogram:
    """`shares` of the values that are neither missing nor unseen fall before, between and after `cuts`.

    `missing_share` and `unseen_share` are of all rows.
    """

    cuts: tuple[float, ...]
    shares: tuple[float, ...]
    missing_share: float = 0.0
    unseen_share: float = 0.0

    def __post_init__(self) -> None:
        shares = (*self.shares, self.missing_share, self.unseen_share)
        if len(self.shares) != len(self.cuts) + 1 or not 0 <= min(shares) <= max(shares) <= 1:
            raise ValueError("a histogram has one share from 0 to 1 for each bin")
        if len(self.cuts) > 2 * _BINS or list(self.cuts) != sorted(self.cuts):
            raise ValueError(f"a histogram has up to {2 * _BINS} cuts, in order")

    @classmethod
    def of(cls, values: Floats, weights: Floats, **of_all_rows: float) -> Self:
        """Deciles, cut midway between neighbouring values, so that ties share a bin and no value is kept.

        Where one value fills several deciles, the quartiles of the distinct values resolve the rest.
        """
        distinct, places = np.unique(values, return_inverse=True)
        totals = np.cumsum(np.bincount(places, weights))
        ends = np.arange(len(distinct) - 1)
        if len(distinct) > _BINS:
            deciles = np.searchsorted(totals, totals[-1] * np.arange(1, _BINS) / _BINS)
            tied = deciles[1:][deciles[1:] == deciles[:-1]]
            quartiles = np.arange(1, 4 if len(tied) else 0) * len(distinct) // 4
            ends = np.intersect1d(ends, np.unique([*deciles, *(tied - 1), *quartiles]), assume_unique=True)
        cuts = distinct[ends] / 2 + distinct[ends + 1] / 2
        return cls(tuple(cuts.tolist()), tuple(binned(values, cuts, weights).tolist()), **of_all_rows)


@dataclass(frozen=True)
class Profile:
    """A histogram for each feature, and one of the scores. They rest on `size` independent rows.

    A model scores its own rows unlike new ones, so the scores' histogram is worth only `scores_size`.
    Rows that share a value of the column `group` count as one; in training, `rows_per_group` of them did.
    """

    features: tuple[Histogram, ...]
    scores: Histogram
    size: float
    scores_size: float
    group: str | None
    rows_per_group: float

    def __post_init__(self) -> None:
        if min(self.size, self.scores_size, self.rows_per_group) < 1:
            raise ValueError("sizes and rows_per_group are at least 1")


def binned(values: Floats, cuts: Floats | tuple[float, ...], weights: Floats | None = None) -> Floats:
    """The share of the values in each bin; all zero if there are none."""
    totals = np.bincount(np.searchsorted(cuts, values), weights, len(cuts) + 1)
    return np.asarray(totals / (totals.sum() or 1))
