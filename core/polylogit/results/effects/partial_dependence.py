"""Partial dependence (Friedman, 2001): the mean score if one column had the value x in every training row.

A term is own(x) · rest, where rest holds the other columns. Centred on the training rows, it adds its weight
times (own(x) - mean own) · mean rest. So a curve is linear in the weights, and its band is a quadratic form.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.dependence import Curve, Dependence
from polylogit.features.category import CategoryFeature
from polylogit.fitted import FittedModel
from polylogit.preparation.sample import Sample
from polylogit.report import Importance
from polylogit.results.effects.factoring import Factoring, Product
from polylogit.results.effects.grid import Grid, grids, side_by_side
from polylogit.results.effects.interactions import strongest_pairs
from polylogit.results.explanation import importance

# From some terms' indexes and contrasts of their unscaled weights, of shape (contrasts, those terms), to the
# contrasts' posterior variances, of shape (scores, contrasts).
Variances: TypeAlias = Callable[[Ints, Floats], Floats]

_CELLS = 2**22
_FEWEST_ROWS = 1_000


def partial_dependence(model: FittedModel, sample: Sample, variances: Variances) -> Dependence:
    factoring, n_scores = Factoring(model.basis, model.term_mean), len(model.theta)

    def thinned(width: int) -> Sample:
        return sample.thinned(max(_CELLS // width, _FEWEST_ROWS))

    def means(products: Sequence[Product]) -> Floats:
        batch = thinned(len(products)).batch
        return factoring.means(products, batch.values, batch.weights)

    ranked = model.report.importance if model.report else importance(model, thinned(model.theta.size).batch)
    points = grids(model.basis, thinned(len(model.features)).batch, n_scores)
    curves = _curves(model, points, _contrasts(factoring, points, means, means), variances, ranked)
    return Dependence(curves, strongest_pairs(factoring, model.weights[:, 1:], sample))


def at_typical_values(model: FittedModel) -> Dependence:
    """For a model that stored none: the other columns are at their medians and commonest levels."""
    basis, factoring = model.basis, Factoring(model.basis, model.term_mean)
    medians = (number.median for number in basis.rows.numbers)
    typical = [
        np.argmax(each.shares) if isinstance(each, CategoryFeature) else next(medians)
        for each in basis.features
    ]
    row = side_by_side(basis, list(np.array(typical, np.float64)[:, None]))
    points = grids(basis, None, len(model.theta))

    def means(products: Sequence[Product]) -> Floats:
        return factoring.means(products, row, np.ones(1))

    def typical_values(products: Sequence[Product]) -> Floats:
        values, places = factoring.values([each for each in products if each], row)
        found = np.ones(len(products))
        found[list(map(bool, products))] = values[places, 0]
        return found

    contrasts = _contrasts(factoring, points, means, typical_values)
    return Dependence(
        _curves(model, points, contrasts, None, model.report.importance if model.report else ()), ()
    )


def _contrasts(
    factoring: Factoring,
    points: Sequence[Grid],
    centres: Callable[[Sequence[Product]], Floats],
    others: Callable[[Sequence[Product]], Floats],
) -> Iterator[tuple[Ints, Floats]]:
    """For each feature, its terms and what each adds for a unit of weight, of shape (points, those terms)."""
    entries = [
        (feature, term, own) for term, parts in enumerate(factoring.parts) for feature, own in parts.items()
    ]
    entries.sort()
    owns = [own for _, _, own in entries]
    values, places = factoring.values(owns, side_by_side(factoring.basis, [grid.x for grid in points]))
    offsets, factors = centres(owns), others([factoring.without(term, own) for _, term, own in entries])
    features, terms = np.array([entry[:2] for entry in entries], int).reshape(-1, 2).T
    ends = features.searchsorted(np.arange(len(points) + 1)).tolist()
    for grid, of_feature in zip(points, map(slice, ends, ends[1:]), strict=True):
        own_values = values[places[of_feature], : len(grid.x)].T
        yield terms[of_feature], (own_values - offsets[of_feature]) * factors[of_feature]


def _curves(
    model: FittedModel,
    points: Sequence[Grid],
    contrasts: Iterator[tuple[Ints, Floats]],
    variances: Variances | None,
    ranked: Sequence[Importance],
) -> tuple[Curve, ...]:
    importances = {each.name: each.importance for each in ranked}
    curves = [
        Curve(
            feature.name,
            importances.get(feature.name),
            grid.x[~np.isnan(grid.x)],
            grid.log_from,
            grid.share,
            contrast @ model.weights[:, 1 + terms].T,
            variances and np.sqrt(np.nan_to_num(variances(terms, contrast).T).clip(0)),
        )
        for feature, grid, (terms, contrast) in zip(model.features, points, contrasts, strict=True)
    ]
    return tuple(sorted(curves, key=lambda curve: -(curve.importance or 0)))
