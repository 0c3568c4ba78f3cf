"""What drift looks at in any rows, and its summary for those of training."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polylogit.arrays import Floats, Ints, Mask
from polylogit.features.category import RARE_ROWS, CategoryFeature
from polylogit.features.numeric import NumericFeature
from polylogit.fitted import FittedModel
from polylogit.histograms import Histogram, Profile
from polylogit.preparation.sample import Sample
from polylogit.table.columns import Column
from polylogit.table.values import AVERAGE_LEVEL, Values

_OVERFIT = 0.5  # times terms per row: about how far a share of the training scores is from that of new ones


class Observed(NamedTuple):
    """One feature's cells. A `position` is a number or a level's code."""

    position: Floats
    is_missing: Mask
    is_unseen: Mask  # a level that has no coefficient of its own, or a number far outside the training range


def observe(model: FittedModel, values: Values, columns: Sequence[Column]) -> Iterator[Observed]:
    """`columns` are the features' own, which tell a missing level from an unseen one."""
    for feature, place, column in zip(model.features, model.basis.rows.places, columns, strict=True):
        if isinstance(feature, NumericFeature):
            numbers, (low, high) = values.numbers[place], feature.widened()
            yield Observed(numbers, np.isnan(numbers), (numbers < low) | (numbers > high))
        elif isinstance(feature, CategoryFeature):
            codes, is_missing = (
                values.levels[place],
                column.without(model.layout.na_values).as_cells().codes < 0,
            )
            yield Observed(codes.astype(np.float64), is_missing, (codes == feature.fallback) & ~is_missing)


def score_positions(model: FittedModel, values: Values) -> Floats:
    """The log odds or, with more classes, twice the likeliest one's index plus its probability."""
    scores = model.scores(values)
    position = scores[0] if len(scores) == 1 else 2 * scores.argmax(axis=0) + model.link(scores).max(axis=0)
    return np.asarray(position.round(9))  # like rows may differ in their last digits


def independent_rows(groups: Ints) -> float:
    """The effective size (Kish, 1965) if each group's rows were all alike."""
    sizes = np.bincount(groups).astype(np.float64)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def profile(model: FittedModel, sample: Sample) -> Profile:
    """Of rows as they came, since a later batch comes without weights."""
    labels, values, group = sample.drawn.labels, sample.drawn.values, sample.holdout.group
    weights = (sample.class_rows / np.bincount(labels))[labels]  # a sample tops up rare classes
    weights /= weights.sum()
    histograms, most_marginal = [], 0.0
    for feature, seen in zip(model.features, observe(model, values, sample.table.columns), strict=True):
        is_unseen = seen.is_unseen
        if isinstance(feature, CategoryFeature):
            codes = seen.position.astype(np.int64)
            is_marginal = _marginal_levels(feature, model.n_rows)[codes]
            if group:
                is_marginal |= _is_alone(codes + 1, sample.groups)
            is_unseen = is_unseen | (is_marginal & ~seen.is_missing)
            most_marginal = max(most_marginal, float(weights[is_marginal].sum()))
        known = ~(seen.is_missing | is_unseen)
        missing, unseen = (min(float(weights[rows].sum()), 1.0) for rows in (seen.is_missing, is_unseen))
        histograms.append(
            Histogram.of(seen.position[known], weights[known], missing_share=missing, unseen_share=unseen)
        )
    size = independent_rows(sample.groups)
    rows_per_group = max(len(sample) / size, 1.0) if group else 1.0
    bias = _OVERFIT * min(model.n_terms / model.n_rows * rows_per_group, 1) + most_marginal
    return Profile(
        features=tuple(histograms),
        scores=Histogram.of(score_positions(model, values), weights),
        size=size,
        scores_size=max(1 / (1 / size + bias**2), 1.0),
        group=group.name if group else None,
        rows_per_group=rows_per_group,
    )


def _marginal_levels(feature: CategoryFeature, n_rows: int) -> Mask:
    """Those that one row fewer would have pooled. With them, the unseen share is that of leave-one-out."""
    counts = np.append(np.round(np.multiply(feature.shares, n_rows)), np.inf)  # the average level is last
    if feature.fallback == AVERAGE_LEVEL:
        return np.asarray(counts == 1)
    counts[feature.fallback] = np.inf
    return np.asarray(counts == min(counts.min(), RARE_ROWS))


def _is_alone(levels: Ints, groups: Ints) -> Mask:
    """Rows whose level no other group has. New levels are about as common as these (Good, 1953)."""
    any_group = np.zeros(levels.max() + 1, groups.dtype)
    any_group[levels] = groups
    return np.asarray(np.bincount(levels, groups != any_group[levels])[levels] == 0)
