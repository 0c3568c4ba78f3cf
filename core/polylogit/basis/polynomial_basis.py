"""The basis of a plain polynomial: every product of the features' inputs up to a degree, or chosen ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from polylogit.basis.basis import Basis
from polylogit.basis.chosen_terms import chosen_terms
from polylogit.basis.monotone import monotone_features
from polylogit.basis.polynomial import Polynomial
from polylogit.basis.reference import references
from polylogit.basis.terms import Terms
from polylogit.features.feature import Feature
from polylogit.options import Options, Scaling
from polylogit.transforms.affine import Affine
from polylogit.transforms.indicator import IsLevel
from polylogit.transforms.squash import Squash
from polylogit.transforms.transform import Multiplied, Transform


@dataclass(frozen=True)
class Form:
    """Which polynomial a model has."""

    degree: int
    scaling: Scaling
    category_products: bool


def polynomial_basis(features: Sequence[Feature], form: Form, options: Options) -> Basis:
    inputs, terms = (_chosen if options.terms else _all_products)(features, form, options)
    return Basis(tuple(features), tuple(inputs), terms, options.fit_intercept, form.scaling != "none")


def _all_products(features: Sequence[Feature], form: Form, options: Options) -> tuple[list[Transform], Terms]:
    """A monotone column stays out of them: its powers and products would turn somewhere."""
    left_out, monotone = references(features, options), set(monotone_features(features, options))
    inputs = [
        _scaled(each, form.scaling, options.fit_intercept)
        for index, feature in enumerate(features)
        for each in feature.inputs(index)
        if not (isinstance(each, IsLevel) and each.level == left_out.get(index))
    ]
    inputs.sort(key=lambda each: (each.feature in monotone, each.multiplied))
    partners = _partners([each for each in inputs if each.feature not in monotone], form.category_products)
    return inputs, Terms(Polynomial(len(inputs), partners, form.degree))


def _chosen(features: Sequence[Feature], form: Form, options: Options) -> tuple[list[Transform], Terms]:
    """An input is centred only where the lower terms that this brings in are there anyway."""
    chosen = chosen_terms(features, options.terms or (), references(features, options), options.fit_intercept)
    inputs = sorted(
        dict.fromkeys(each for term in chosen for each in term),
        key=lambda each: (each.multiplied, each.feature),
    )
    places = {each: place for place, each in enumerate(inputs)}
    products = [tuple(sorted(places[each] for each in term)) for term in chosen]
    present = {*products, *[()] * options.fit_intercept}
    raw = {
        term[at] for term in products for at in range(len(term)) if term[:at] + term[at + 1 :] not in present
    }
    scaled = [_scaled(each, form.scaling, place not in raw) for place, each in enumerate(inputs)]
    return scaled, Terms(Polynomial(0, (), 1), tuple(products))


def _scaled(standardised: Transform, scaling: Scaling, centred: bool) -> Transform:
    if scaling in ("terms", "none"):
        return replace(standardised, offset=0.0, scale=1.0)
    each = standardised if centred else replace(standardised, offset=0.0)
    if scaling == "bounded" and isinstance(each, Affine):
        return Squash(feature=each.feature, offset=each.offset, scale=each.scale)
    return each


def _partners(inputs: Sequence[Transform], category_products: bool) -> tuple[int, ...]:
    """A number is multiplied with itself and all that follows, an indicator with what follows its column."""
    partners = [index for index, each in enumerate(inputs) if each.multiplied is Multiplied.ALWAYS]
    if category_products:
        indicators = (each for each in inputs if each.multiplied is Multiplied.WITH_CATEGORY_PRODUCTS)
        for _, of_column in groupby(indicators, lambda each: each.feature):
            count = len(list(of_column))
            partners += [len(partners) + count] * count
    return tuple(partners)
