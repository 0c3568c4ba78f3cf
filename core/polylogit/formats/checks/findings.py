"""Whether the report, the curves and the profile are of this model."""

from collections.abc import Sequence

import numpy as np

from polylogit.arrays import Floats
from polylogit.dependence import Curve
from polylogit.features.category import CategoryFeature
from polylogit.features.feature import Feature
from polylogit.features.numeric import NumericFeature
from polylogit.fitted import FittedModel
from polylogit.formats.checks.rules import LARGEST, Rules, are_distinct, are_shares
from polylogit.transforms.calendar import CYCLES


def finding_rules(model: FittedModel) -> Rules:
    features, n_scores = {feature.name: feature for feature in model.features}, len(model.theta)
    if model.report:
        if errors := model.report.std_errors:
            n_rows = n_scores - (n_scores > 1 and not model.penalised)
            yield (
                len(errors) >= n_rows and {len(row) for row in errors} == {model.n_terms + 1},
                "each coefficient has a standard error, or none has",
            )
        yield all(each.name in features for each in model.report.importance), "importance is of features"
        for metrics in filter(None, vars(model.report.metrics).values()):
            sizes = {
                len(metrics.per_class),
                len(metrics.confusion_matrix),
                *map(len, metrics.confusion_matrix),
            }
            yield sizes == {len(model.classes)}, "metrics have an entry for each class"
    if model.dependence:
        curves = model.dependence.curves
        drawn = [(curve.feature, curve.part) for curve in curves]
        yield (
            are_distinct(drawn) and {name for name, _ in drawn} <= features.keys(),
            "curves are of features",
        )
        for curve in curves:
            yield from _curve(curve, features[curve.feature], n_scores)
        named = {name for pair in model.dependence.interactions for name in pair.features}
        yield named <= features.keys(), "interactions are of features"
    if model.profile:
        yield len(model.profile.features) == len(features), "the profile has a histogram for each feature"


def _curve(curve: Curve, feature: Feature, n_scores: int) -> Rules:
    yield curve.effect.shape[1] == n_scores, "a curve has an effect on each score"
    sizes = [np.abs(each).max() for each in (curve.effect, curve.std_error) if each is not None]
    yield max(sizes) < LARGEST and (curve.share is None or are_shares(curve.share)), "a curve can be drawn"
    yield curve.log_from is None or 1e-140 <= curve.log_from <= 1e140, "log_from is above zero"
    if curve.part and curve.part != "trend":
        yield _are_indexes(curve.x, CYCLES[curve.part].slots), "a cycle's curve is at its slots"
    elif isinstance(feature, CategoryFeature):
        yield _are_indexes(curve.x, feature.levels), "a category's curve is at its levels"
    elif isinstance(feature, NumericFeature):
        low, high = feature.widened()
        yield (
            len(curve.x) <= 1_000 and low <= curve.x.min() <= curve.x.max() <= high,
            "a curve is in its range",
        )


def _are_indexes(x: Floats, of: Sequence[str]) -> bool:
    return len(x) <= len(of) and bool(np.isin(x, np.arange(len(of))).all())
