"""How large a model is, and how large its scores can be."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from polylogit.fitted import FittedModel
from polylogit.formats.checks.rules import LARGEST, Rules, are_distinct
from polylogit.limits import Limits
from polylogit.table.values import AVERAGE_LEVEL, Values
from polylogit.transforms.indicator import Indicator

_LONGEST_LABEL = 1_000  # a reply repeats it for each row
_MOST_TEXT = 100_000_000  # characters in the names of all coefficients
_MOST_PARTS = 5_000_000  # of all terms, when multiplied out into the data's own units


def sizes(model: FittedModel, limits: Limits) -> Iterator[tuple[int, int, str]]:
    basis, n_scores = model.basis, len(model.scored_classes)
    yield len(model.classes), limits.max_classes, "classes"
    yield len(basis.features), limits.max_terms, "features"
    yield len(basis.inputs), 2 * limits.max_terms, "inputs"
    yield basis.terms.degree, limits.max_degree, "factors in a term"
    yield basis.n_terms, limits.max_terms, "terms"
    yield basis.n_terms * n_scores, limits.max_coefficients, "coefficients"
    n_levels = sum(len(category.levels) for category in basis.rows.categories)
    yield (
        max(n_levels, len(basis.features)) * n_scores,
        2 * limits.max_coefficients,
        "scores of levels or features",
    )
    yield len(model.layout.na_values), 1_000, "na_values"
    label = max(len(str(label)) for label in model.classes)
    yield label, _LONGEST_LABEL, "characters in a label"
    names = max(
        len(text) for each in basis.features for text in (each.name, *each.describe().get("levels", ()))
    )
    yield names * len(basis.inputs), _MOST_TEXT, "characters in its inputs' names, going by the longest"
    lengths = list(map(len, basis.input_names))
    text = sum(label + sum(lengths[index] for index in set(term)) for term in basis.terms.factors)
    yield text * n_scores, _MOST_TEXT, "characters in its coefficients' names"
    parts = sum(math.prod(power + 1 for power in Counter(term).values()) for term in basis.terms.factors)
    yield parts, _MOST_PARTS, "parts when its terms are multiplied out"


def number_rules(model: FittedModel) -> Rules:
    basis = model.basis
    yield (
        model.theta.shape == (len(model.scored_classes), basis.n_terms + 1),
        "theta has a row for each score and a column for each term, after the intercept",
    )
    by_term = (model.term_offset, model.term_scale, model.term_mean)
    yield all(len(each) == basis.n_terms for each in by_term), "each term has an offset, a scale and a mean"
    yield are_distinct(basis.inputs) and are_distinct(basis.terms.factors), "no input or term comes twice"
    known = {(), *basis.terms.factors}
    lower = (
        term[:place] + term[place + 1 :]
        for term in basis.terms.products
        for place, index in enumerate(term)
        if basis.inputs[index].offset
    )
    yield known.issuperset(lower), "a product with a shifted input comes with the term that lacks it"
    # A transform is largest at one end of what its column can hold, or else is an indicator.
    low, high = basis.reach
    ends = np.hstack([low, high, np.full_like(low, np.nan)])
    at_ends = basis.encode(Values(ends, np.full((len(basis.rows.categories), 3), AVERAGE_LEVEL), False))
    indicators = [
        (1 + abs(each.offset)) / abs(each.scale) * isinstance(each, Indicator) for each in basis.inputs
    ]
    terms = basis.terms.multiply(np.maximum(np.abs(at_ends).max(axis=1), indicators))
    scores = np.abs(model.weights) @ np.append(1, terms + np.abs(model.term_mean) + np.abs(model.term_offset))
    yield np.append(terms, scores).max() < LARGEST, "every possible row has a finite score"
