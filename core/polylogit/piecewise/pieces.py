"""What products are made of: ramps of several widths and common levels, each with its negation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy

from polylogit.arrays import Floats, Ints
from polylogit.piecewise.axes import Axis, LevelAxis, NumberAxis
from polylogit.transforms.indicator import Indicator, IsLevel, IsMissing
from polylogit.transforms.negation import IsNotLevel, IsPresent
from polylogit.transforms.ramp import Ramp
from polylogit.transforms.transform import Transform

_BINS = 32
_WIDTHS = (1, 3, 8, 16)  # in bins
_LEAST_ROWS = 10
_MOST_AXES = 100


@dataclass(frozen=True, eq=False)
class Binned:
    """One axis: each row's bin, and each piece's value in each bin, of shape (pieces, bins)."""

    axis: Axis
    codes: Ints
    table: Floats
    ends: Floats | None = None  # of each ramp

    def transform(self, place: int, negated: bool) -> Transform | None:
        if isinstance(self.axis, NumberAxis):
            assert self.ends is not None
            return self.axis.ramp(*self.ends[place, :: -1 if negated else 1])
        if not negated:
            return self.axis.indicators[place]
        return self.axis.indicators[1] if self.axis.is_binary else _negation(self.axis.indicators[place])

    def values(self, place: int) -> Floats:
        if isinstance(ramp := self.transform(place, False), Ramp) and isinstance(self.axis, NumberAxis):
            return np.asarray(ramp.apply(self.axis.cells, None), np.float32)
        return np.asarray(self.codes == place, np.float32)

    def relevance(self, residuals: Floats) -> Floats:
        """How strongly each piece goes with the labels, as a z-score."""
        n_bins = self.table.shape[1]
        counts = np.bincount(self.codes, minlength=n_bins)
        sums = self.table @ np.array([np.bincount(self.codes, row, n_bins) for row in residuals]).T
        spread = self.table**2 @ counts - (self.table @ counts) ** 2 / len(self.codes)
        return np.asarray(np.sqrt((sums**2).sum(axis=1) / (spread + _LEAST_ROWS)))


class Pieces:
    """Piece p + `count` is the negation of piece p. `starts` has each axis's first piece."""

    def __init__(self, axes: Sequence[Axis], residuals: Floats, directions: Ints) -> None:
        binned = [_ramps(axis) if isinstance(axis, NumberAxis) else _levels(axis) for axis in axes]
        scored = [(each, each.relevance(residuals)) for each in binned if len(each.table)]
        scored = sorted(scored, key=lambda pair: -pair[1].max())[:_MOST_AXES]
        self.binned = [each for each, _ in scored]
        self._relevances = [relevance for _, relevance in scored]
        sizes = [len(each.table) for each in self.binned]
        self.starts = np.cumsum([0, *sizes])
        self.count = int(self.starts[-1])
        self._places = [(each, place) for each in self.binned for place in range(len(each.table))] * 2
        rising = [directions[each.axis.feature] * (each.ends is not None) for each in self.binned]
        self.directions: list[int] = np.outer([1, -1], np.repeat(rising, sizes)).ravel().tolist()
        self._values: dict[int, Floats] = {}

    def negation(self, piece: int) -> int:
        return (piece + self.count) % (2 * self.count)

    def transforms(self, product: tuple[int, ...]) -> tuple[Transform, ...]:
        found = (
            self._places[piece][0].transform(self._places[piece][1], piece >= self.count) for piece in product
        )
        return tuple(filter(None, found))

    @cached_property
    def exists(self) -> list[bool]:
        """Not every negation has a transform."""
        negatable = [each.transform(0, True) is not None for each in self.binned]
        return [True] * self.count + [*np.repeat(negatable, np.diff(self.starts))]

    @cached_property
    def appeal(self) -> Floats:
        """The chances of starting a product: mostly by relevance, and partly alike for all axes."""
        relevant = np.concatenate([each / len(each) ** 0.7 for each in self._relevances]) + 1e-9
        even = np.concatenate([np.full(len(each), 1 / len(each)) for each in self._relevances])
        return np.asarray(np.tile(0.7 * relevant / relevant.sum() + 0.3 * even / even.sum(), 2) * self.exists)

    def values(self, piece: int) -> Floats:
        if piece not in self._values:
            binned, place = self._places[piece]
            is_negation = piece >= self.count
            self._values[piece] = 1 - self.values(piece - self.count) if is_negation else binned.values(place)
        return self._values[piece]

    def multiplied(self, products: Sequence[tuple[int, ...]], rows: Ints | slice, out: Floats) -> Floats:
        """Fills `out`, of shape (products, rows)."""
        factors = {piece: self.values(piece)[rows] for piece in set().union(*products)}
        for row, product in zip(out, products, strict=True):
            row[:] = factors[product[0]] if product else 1
            for piece in product[1:]:
                row *= factors[piece]
        return out

    def extended(self, product: tuple[int, ...], piece: int) -> tuple[int, ...]:
        """Their product, less the factors that the new piece makes idle: over 40 and over 30 is over 40."""
        binned, kept = self._places[piece][0], []
        for factor in product:
            if self._places[factor][0] is binned:
                old, new = self._in_bins(factor), self._in_bins(piece)
                if factor == piece or (new[old > 0] == 1).all():
                    return product
                if (old[new > 0] == 1).all():
                    continue
            kept.append(factor)
        return tuple(sorted([*kept, piece]))

    def histograms(self, rows: Ints, amounts: Floats) -> list[Floats]:
        """For each axis, the sums by bin of `amounts`, which has a row for each of `rows`."""
        bins, n_axes = self._bins[rows].ravel(), len(self.binned)
        pointers = np.arange(0, len(bins) + 1, n_axes, dtype=np.int32)
        shape = self._bin_starts[-1], len(rows)
        sums = scipy.sparse.csc_array((np.ones(len(bins), np.float32), bins, pointers), shape=shape) @ amounts
        return [sums[start:end] for start, end in pairwise(self._bin_starts)]

    def _in_bins(self, piece: int) -> Floats:
        binned, place = self._places[piece]
        return np.asarray(1 - binned.table[place] if piece >= self.count else binned.table[place])

    @cached_property
    def _bin_starts(self) -> list[int]:
        return np.cumsum([0, *(each.table.shape[1] for each in self.binned)]).tolist()  # type: ignore[no-any-return]

    @cached_property
    def _bins(self) -> Ints:
        return (np.column_stack([each.codes for each in self.binned]) + self._bin_starts[:-1]).astype(
            np.int32
        )


def _ramps(axis: NumberAxis) -> Binned:
    """Ramps of each width, overlapping by half. A row's bin is its nearest knot."""
    knots = axis.rounded(axis.knots(_BINS))
    last = len(knots) - 1
    spans = {(0, last), (2, last - 2)} if last >= 8 else {(0, last)}
    for width in (max(round(width * min(len(knots) / _BINS, 1) ** 0.5), 1) for width in _WIDTHS):
        firsts = range(-(width // 2), last, max(width // 2, 1))
        spans |= {(max(first, 0), min(first + width, last)) for first in firsts}
    ends = knots[np.array(sorted(spans))]
    table = np.clip((knots - ends[:, :1]) / np.diff(ends), 0, 1).astype(np.float32)
    return Binned(axis, np.searchsorted((knots[1:] + knots[:-1]) / 2, axis.cells), table, ends)


def _levels(axis: LevelAxis) -> Binned:
    count = int((axis.counts[: 1 if axis.is_binary else _BINS] >= _LEAST_ROWS).sum())
    return Binned(axis, np.minimum(axis.codes, count), np.eye(count, count + 1, dtype=np.float32))


def _negation(indicator: Indicator) -> Transform | None:
    if isinstance(indicator, IsLevel):
        return IsNotLevel(feature=indicator.feature, share=1 - indicator.share, level=indicator.level)
    return (
        IsPresent(feature=indicator.feature, share=1 - indicator.share)
        if isinstance(indicator, IsMissing)
        else None
    )
