"""Figures that depend on the order of scores: AUC, average precision, calibration and threshold tables."""

from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Floats, Ints, Mask

_ROUNDING = 1e-13  # identical rows can score this far apart, by their place in a matrix product
_BINS = 10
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
    """Each fold's `fitted` scores, dealt out to its rows in the order of their `held_out` scores.

    A fold's model leans away from that fold's labels, so ranking rows of different folds by their held-out
    scores loses every tie and understates the AUC (Parker, Günter and Bedo, 2007). Here the order within a
    fold is out of sample, while the folds share one scale. Both arrays have the shape (scores, rows).
    """
    dealt = np.empty_like(fitted)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        order = np.argsort(held_out[:, rows], axis=1)
        is_first = _starts_a_tie(np.take_along_axis(held_out[:, rows], order, axis=1)).ravel()
        starts = np.flatnonzero(is_first)
        middles = (starts + np.append(starts[1:], len(is_first)) - 1) // 2
        values = np.sort(fitted[:, rows], axis=1).ravel()[middles][np.cumsum(is_first) - 1]
        np.put_along_axis(dealt, rows[order], values.reshape(order.shape), axis=1)
    return dealt


def tie_sizes(scores: Floats) -> Ints:
    """For each score, how many are equal to it."""
    order = np.argsort(scores)
    ties = np.cumsum(_starts_a_tie(scores[order]))
    sizes = np.empty(len(scores), dtype=np.intp)
    sizes[order] = np.bincount(ties)[ties]
    return sizes


def are_tied(first: Floats, second: Floats) -> Mask:
    return np.asarray(np.abs(first - second) <= _ROUNDING * (1 + np.abs(first)))


def _starts_a_tie(ascending: Floats) -> Mask:
    is_first = np.ones(ascending.shape, dtype=bool)
    is_first[..., 1:] = ~are_tied(ascending[..., 1:], ascending[..., :-1])
    return is_first


def _two_digits(probability: float) -> float:
    """Of its distance from 0 or 1, whichever is nearer."""
    return (
        float(f"{probability:.1e}") if probability < 0.5 else round(1 - float(f"{1 - probability:.1e}"), 14)
    )
