"""Which coefficients are log odds ratios: for one unit of a column, or against its reference level."""

from collections import defaultdict
from collections.abc import Sequence

from polylogit.errors import Notice, listing
from polylogit.features.category import CategoryFeature
from polylogit.features.feature import Feature
from polylogit.features.numeric import NumericFeature
from polylogit.fitted import FittedModel
from polylogit.transforms.affine import Affine
from polylogit.transforms.indicator import IsLevel, IsMissing
from polylogit.transforms.ramp import Ramp
from polylogit.transforms.transform import Transform


def why_no_odds_ratio(model: FittedModel, units: str) -> list[str | None]:
    """For the intercept and each term, the reason if it has none."""
    basis = model.basis
    if len(model.classes) > 2 and model.penalised:
        return ["a penalised fit has no reference class"] * (1 + basis.n_terms)
    terms = [[basis.inputs[index] for index in term] for term in basis.terms.factors]
    by_feature = defaultdict(list)
    for term in terms:
        for each in term:
            if len(term) > 1 or not isinstance(each, IsMissing):
                by_feature[each.feature].append(term)
    reasons = {index: _reason(basis.features[index], own, units) for index, own in by_feature.items()}
    return ["it is no ratio"] + [
        "it marks missing values" if isinstance(first, IsMissing) else reasons[first.feature]
        for first, *_ in terms
    ]


def _reason(feature: Feature, terms: Sequence[Sequence[Transform]], units: str) -> str | None:
    if any(len(term) > 1 for term in terms):
        return "its column is in a power or product"
    if isinstance(feature, CategoryFeature) and all(isinstance(each, IsLevel) for (each,) in terms):
        return (
            None if len(terms) == len(feature.levels) - 1 else "a penalised category has no reference level"
        )
    if len(terms) == 1 and _is_per_unit(feature, terms[0][0], units):
        return None
    return "it is not in the column's own units"


def _is_per_unit(feature: Feature, only: Transform, units: str) -> bool:
    if isinstance(only, Ramp) and isinstance(feature, NumericFeature):  # a flag's ramp is the flag itself
        return (only.start, only.end) == (feature.low, feature.high) and only.end - only.start == 1
    return isinstance(only, Affine) and units == "original"


def odds_ratio_notes(names: Sequence[str], reasons: Sequence[str | None]) -> list[Notice]:
    by_reason = defaultdict(list)
    for name, reason in zip(names, reasons, strict=True):
        by_reason[reason].append(name)
    return [
        Notice("no_odds_ratio", f"There is no odds ratio for {listing(terms)}: {reason}.")
        for reason, terms in by_reason.items()
        if reason
    ]
