"""The basis of a plain polynomial: every product of the features' inputs up to a degree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from polylogit.basis.basis import Basis
from polylogit.basis.polynomial import Polynomial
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
    inputs = [
        _scaled(each, form.scaling, options.fit_intercept)
        for index, feature in enumerate(features)
        for each in _without_reference(feature.inputs(index), options)
    ]
    inputs.sort(key=lambda each: each.multiplied)
    polynomial = Polynomial(len(inputs), _partners(inputs, form.category_products), form.degree)
    return Basis(
        tuple(features), tuple(inputs), Terms(polynomial), options.fit_intercept, form.scaling != "none"
    )


def _without_reference(inputs: list[Transform], options: Options) -> list[Transform]:
    """A penalty shares an effect out among all levels. With none, or two levels, one is the reference."""
    levels = [each for each in inputs if isinstance(each, IsLevel)]
    if levels and (options.penalty == "none" or len(levels) == 2):
        return [each for each in inputs if each is not levels[0]]
    return inputs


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
