"""What drift looks at in any rows, and its summary for those of training."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polylogit.arrays import Floats, Ints, Mask
from polylogit.features.category import CategoryFeature
from polylogit.features.feature import Feature
from polylogit.features.numeric import NumericFeature
from polylogit.fitted import FittedModel
from polylogit.histograms import Histogram, Profile
from polylogit.preparation.sample import Sample
from polylogit.table.columns import Column
from polylogit.table.values import Values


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
    labels, values = sample.drawn.labels, sample.drawn.values
    weights = (sample.class_rows / np.bincount(labels))[labels]  # a sample tops up rare classes

    def histogram(feature: Feature, seen: Observed) -> Histogram:
        is_unseen = seen.is_unseen
        if isinstance(feature, CategoryFeature):
            is_unseen = is_unseen | (
                ~seen.is_missing & _is_alone(seen.position.astype(np.int64) + 1, sample.groups)
            )
        missing, unseen = (float(np.average(rows, weights=weights)) for rows in (seen.is_missing, is_unseen))
        present = ~(seen.is_missing | is_unseen)
        return Histogram.of(
            seen.position[present], weights[present], missing_share=missing, unseen_share=unseen
        )

    size, group = independent_rows(sample.groups), sample.holdout.group
    return Profile(
        features=tuple(map(histogram, model.features, observe(model, values, sample.table.columns))),
        scores=Histogram.of(score_positions(model, values), weights),
        size=size,
        group=group.name if group else None,
        rows_per_group=max(len(sample) / size, 1.0) if group else 1.0,
    )


def _is_alone(levels: Ints, groups: Ints) -> Mask:
    """Rows whose level no other group has. New levels are about as common as these (Good, 1953)."""
    any_group = np.zeros(levels.max() + 1, groups.dtype)
    any_group[levels] = groups
    return np.asarray(np.bincount(levels, groups != any_group[levels])[levels] == 0)
