"""Terms that are one level's indicator. A row has one level, so they are looked up and never built."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.basis.basis import Basis
from polylogit.basis.terms import Terms
from polylogit.features.category import CategoryFeature
from polylogit.transforms.indicator import IsLevel


@dataclass(frozen=True, eq=False)
class LevelTerms:
    """The indicators of one category, and their `places` among the terms of the whole basis."""

    feature: int
    n_levels: int
    indicators: list[IsLevel]
    places: Ints

    def table(self, weights: Floats) -> Floats:
        """Their part of the scores at each level, of shape (scores, levels + 1), the average level last."""
        levels, (shares, offsets, scales) = self.arrays
        slopes = weights[:, self.places] / scales
        table = np.zeros((len(weights), self.n_levels + 1))
        table[:, levels] = slopes
        table[:, -1] = slopes @ shares
        return np.asarray(table - (slopes @ offsets)[:, None])

    @cached_property
    def arrays(self) -> tuple[Ints, Floats]:
        """The indicators' levels, and their shares, offsets and scales."""
        levels = np.array([each.level for each in self.indicators])
        return levels, np.array([(each.share, each.offset, each.scale) for each in self.indicators]).T


@dataclass(frozen=True, eq=False)
class SplitBasis:
    """A basis as its `categories` and a `dense` rest, whose terms are at `dense_places` in the whole."""

    dense: Basis
    dense_places: Ints
    categories: list[LevelTerms]

    @classmethod
    def of(cls, basis: Basis, least_levels: int = 1) -> "SplitBasis":
        """A category with fewer indicators than `least_levels` stays dense."""
        polynomial, inputs = basis.terms.polynomial, basis.inputs
        # An indicator that the polynomial multiplies has to be built anyway.
        is_lone = [
            isinstance(each, IsLevel) and i >= len(polynomial.partners) for i, each in enumerate(inputs)
        ]
        singles = [(index,) for index in range(polynomial.n_inputs)]
        listed = [*enumerate(singles), *enumerate(basis.terms.products, polynomial.n_terms)]
        found: dict[int, dict[int, IsLevel]] = {}
        for place, (first, *others) in listed:
            if is_lone[first] and not others:
                found.setdefault(inputs[first].feature, {})[place] = cast(IsLevel, inputs[first])
        categories = [
            LevelTerms(
                feature,
                len(cast(CategoryFeature, basis.features[feature]).levels),
                list(by_place.values()),
                np.array(list(by_place)),
            )
            for feature, by_place in found.items()
            if len(by_place) >= least_levels
        ]
        is_dense = np.ones(basis.n_terms, dtype=bool)
        for category in categories:
            is_dense[category.places] = False
        return cls(
            _keeping(basis, is_dense.tolist()) if categories else basis, np.flatnonzero(is_dense), categories
        )


def _keeping(basis: Basis, is_kept: list[bool]) -> Basis:
    """The basis with only some of its single terms, and only the inputs that it still needs."""
    polynomial = basis.terms.polynomial
    leading = [index for index in range(polynomial.n_inputs) if is_kept[index]]
    products = [term for place, term in enumerate(basis.terms.products, polynomial.n_terms) if is_kept[place]]
    order = leading + sorted({index for term in products for index in term} - set(leading))
    moved = {index: place for place, index in enumerate(order)}
    terms = Terms(
        replace(polynomial, n_inputs=len(leading)),
        tuple(tuple(sorted(moved[index] for index in term)) for term in products),
    )
    return replace(basis, inputs=tuple(basis.inputs[index] for index in order), terms=terms)
