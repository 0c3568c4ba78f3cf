"""Whether the classes, features, inputs and terms of a model fit one another."""

from polylogit.basis.basis import Basis
from polylogit.features.category import CategoryFeature
from polylogit.features.date import DateFeature
from polylogit.features.feature import Feature
from polylogit.features.numeric import NumericFeature
from polylogit.fitted import FittedModel
from polylogit.formats.checks.rules import LARGEST, Rules, are_distinct, are_shares
from polylogit.table.cells import as_key
from polylogit.table.values import AVERAGE_LEVEL
from polylogit.transforms.calendar import InCycle
from polylogit.transforms.indicator import Indicator, IsLevel
from polylogit.transforms.negation import IsNotLevel
from polylogit.transforms.ramp import Ramp
from polylogit.transforms.transform import Transform


def structure_rules(model: FittedModel) -> Rules:
    classes, names = model.classes, [feature.name for feature in model.features]
    yield (
        len(classes) > 1 and are_distinct(list(map(as_key, classes))),
        "there are two or more distinct classes",
    )
    yield set(map(type, classes)) in ({str}, {int}, {bool}), "classes are all text, integers or booleans"
    yield 0 <= model.rule.positive < len(classes), "rule.positive is the index of a class"
    yield 0 <= model.rule.threshold <= 1, "the threshold is from 0 to 1"
    counts = (model.n_rows - 1, model.n_unlabelled, model.n_incomplete, model.iterations)
    yield 0 <= min(counts) <= max(counts) < 2**53, "rows and iterations are counts"
    yield names and are_distinct(names), "there are features, with distinct names"
    yield set(names) <= set(model.layout.columns) - {model.layout.target}, "features are among layout.columns"
    for feature in model.features:
        yield from _feature(feature)
    for transform in model.basis.inputs:
        yield 0 <= transform.feature < len(names), "an input has the index of a feature"
        yield from _input(transform, model.features[transform.feature])
    yield from _terms(model.basis)


def _feature(feature: Feature) -> Rules:
    yield are_shares([feature.missing_share or 0]), "missing_share is from 0 to 1"
    if isinstance(feature, NumericFeature):
        slack = 1e-9 * max(-feature.low, feature.high)
        middles = (feature.mean, feature.median)
        yield (
            all(feature.low - slack <= x <= feature.high + slack for x in middles),
            "low ≤ mean, median ≤ high",
        )
        yield max(-feature.low, feature.high) <= 1e140 and feature.deviation >= 0, "a range is within ±1e140"
    if isinstance(feature, DateFeature):
        yield max(-feature.low, feature.high) < 1e8, "dates are within 270,000 years of 1970"
    if isinstance(feature, CategoryFeature):
        n_levels, codes = len(feature.levels), [feature.fallback, *feature.members.values()]
        yield n_levels == len(feature.shares) > 0 and are_shares(feature.shares), "each level has a share"
        yield (
            AVERAGE_LEVEL <= min(codes) <= max(codes) < n_levels,
            "members and fallback are indexes of levels",
        )


def _input(transform: Transform, feature: Feature) -> Rules:
    is_category = isinstance(feature, CategoryFeature)
    yield is_category == (transform.reads == "levels"), "an input is of a kind that suits its feature"
    yield transform.scale != 0, "no input has the scale 0"
    if isinstance(transform, Indicator):
        yield are_shares([transform.share]), "an indicator's share is from 0 to 1"
    if isinstance(transform, IsLevel | IsNotLevel) and isinstance(feature, CategoryFeature):
        yield 0 <= transform.level < len(feature.levels), "an indicator has the index of a level"
    if isinstance(transform, Ramp):
        yield 0 < abs(transform.end - transform.start) < LARGEST, "a ramp has two ends"
    if isinstance(transform, InCycle):
        yield 0 <= transform.slot < len(transform.slots), "a calendar input has the index of a slot"


def _terms(basis: Basis) -> Rules:
    polynomial, products = basis.terms.polynomial, basis.terms.products
    partners = polynomial.partners
    yield len(partners) <= polynomial.n_inputs <= len(basis.inputs), "the polynomial is of the first inputs"
    yield (
        1 <= polynomial.degree <= 100 or (polynomial.degree > 0 and not partners),
        "the degree is from 1 to 100",
    )
    is_ordered = list(partners) == sorted(partners)
    yield is_ordered and all(i <= j <= len(partners) for i, j in enumerate(partners)), "partners are in order"
    for term in products:
        is_sorted = term and list(term) == sorted(term)
        yield is_sorted and term[0] >= 0 and term[-1] < len(basis.inputs), "a product lists inputs in order"
    yield polynomial.n_inputs or products, "there is a term"
