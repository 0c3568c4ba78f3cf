"""Figures that depend on the order of scores: AUC, average precision, calibration and threshold tables."""

from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Floats, Ints, Mask

_ROUNDING = 1e-13  # identical rows can score this far apart, by their place in a matrix product
_BINS = 10
_RUN_ROWS = 16
_MOST_LEAN = 0.5  # of a score: models that differ by more disagree, which is no lean
_GRID = np.arange(1, 100) / 100
_QUANTILES = np.array(
    [0.001, 0.002, 0.005, 0.01, 0.02, *np.arange(1, 20) / 20, 0.98, 0.99, 0.995, 0.998, 0.999]
)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The distinct scores in ascending order, and the weight of the positive and the other rows at each."""

    scores: Floats
    positive: Floats
    negative: Floats

    @classmethod
    def of(cls, scores: Floats, is_positive: Mask, weights: Floats) -> "Ranking":
        order = np.argsort(scores)
        ascending, weights = scores[order], weights[order]
        starts = np.flatnonzero(_starts_a_tie(ascending))
        positive = weights * is_positive[order]
        if len(starts) == len(scores):
            return cls(ascending, positive, weights - positive)
        return cls(
            ascending[starts], *(np.add.reduceat(each, starts) for each in (positive, weights - positive))
        )

    def auc(self) -> float | None:
        """The probability that a positive row outranks another, with ties as half (Mann and Whitney)."""
        pairs = self.positive.sum() * self.negative.sum()
        return (
            float(self.positive @ (np.cumsum(self.negative) - self.negative / 2) / pairs) if pairs else None
        )

    def average_precision(self) -> float | None:
        """The mean, over the positive rows, of the precision among the rows that score at least as high."""
        found, flagged = np.cumsum([self.positive[::-1], (self.positive + self.negative)[::-1]], axis=1)
        return float(self.positive[::-1] @ (found / flagged) / found[-1]) if found[-1] else None

    def calibration(self, probabilities: Floats) -> Floats:
        """Rows of mean probability, positive share and weight, for up to ten bins of about equal weight.

        `probabilities` are those of `scores`. Tied rows stay in one bin.
        """
        weights = self.positive + self.negative
        bins = (_BINS * (np.cumsum(weights) - weights / 2) / weights.sum()).astype(int).clip(max=_BINS - 1)
        sums = np.array(
            [np.bincount(bins, each) for each in (probabilities * weights, self.positive, weights)]
        )
        predicted, observed, totals = sums[:, sums[2] > 0]
        return np.column_stack([predicted / totals, observed / totals, totals])

    def thresholds(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """Every hundredth and the quantiles of each class's probabilities, with a confusion matrix for each.

        The matrices have the shape (thresholds, actual, predicted), the positive class second.
        """
        below = np.cumsum(np.pad([self.negative, self.positive], [(0, 0), (1, 0)]), axis=1)
        at = [np.searchsorted(each[1:], _QUANTILES * each[-1]) for each in below if each[-1]]
        rounded = [_two_digits(value) for value in np.unique(probabilities[np.concatenate(at)]).tolist()]
        thresholds = np.union1d(_GRID, [value for value in rounded if 0 < value < 1])
        left = below[:, np.searchsorted(probabilities, thresholds)].T
        return thresholds, np.stack([left, below[:, -1] - left], axis=2)


def on_one_scale(held_out: Floats, fitted: Floats, folds: Ints) -> Floats:
    """Each fold's `held_out` scores, mapped onto the distribution of its `fitted` ones: (scores, rows).

    A fold's model leans away from that fold's labels, so ranking rows of different folds by their held-out
    scores loses every tie and understates the AUC (Parker, Günter and Bedo, 2007). Quantile mapping takes the
    lean out and keeps the order within a fold. It goes by a few quantiles only, since every fitted score
    would bring its own row's label back in, and an extreme one would drag its neighbours along.
    """
    mapped = np.empty_like(held_out)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        n_runs = max(len(rows) // _RUN_ROWS, 1)
        middles = (2 * np.arange(n_runs) + 1) * len(rows) // (2 * n_runs)
        own = held_out.take(rows, axis=1)
        orders = own.argsort(axis=1)  # interpolation is several times as quick in order
        ascending = np.take_along_axis(own, orders, axis=1)
        sources, targets = ascending[:, middles], np.sort(fitted.take(rows, axis=1), axis=1)[:, middles]
        for scores, order, values, source, target in zip(
            mapped, orders, ascending, sources, targets, strict=True
        ):
            scores[rows[order]] = values + np.interp(
                values, source, (target - source).clip(-_MOST_LEAN, _MOST_LEAN)
            )
    return mapped


def stays_in_its_tie(moved: Floats, fitted: Floats) -> Mask:
    """Whether a row shares its fitted score with many, and has moved less than halfway to any other."""
    order = np.argsort(fitted)
    is_first = _starts_a_tie(fitted[order])
    distinct, ties = fitted[order][is_first], np.empty(len(order), dtype=np.intp)
    ties[order] = np.cumsum(is_first) - 1
    stays: Mask = np.bincount(ties)[ties] >= _RUN_ROWS
    stays[stays] = np.searchsorted((distinct[1:] + distinct[:-1]) / 2, moved[stays]) == ties[stays]
    return stays


def _starts_a_tie(ascending: Floats) -> Mask:
    is_first = np.ones(ascending.shape, dtype=bool)
    is_first[1:] = np.diff(ascending) > _ROUNDING * (1 + np.abs(ascending[1:]))
    return is_first


def _two_digits(probability: float) -> float:
    """Of its distance from 0 or 1, whichever is nearer."""
    return (
        float(f"{probability:.1e}") if probability < 0.5 else round(1 - float(f"{1 - probability:.1e}"), 14)
    )
