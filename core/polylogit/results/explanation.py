"""A score as a base plus one contribution from each column.

Each term contributes its weight times its distance from its training mean, so the base is the mean training
score. A product's contribution is split equally among the different columns in it.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from polylogit.arrays import Floats, chunks
from polylogit.basis.basis import Values
from polylogit.features.reader import Reading
from polylogit.model import Model
from polylogit.report import Importance
from polylogit.table.cells import Cell
from polylogit.table.labelled import Batch


@dataclass(frozen=True, eq=False)
class Explanation:
    """`base` has the shape (classes,) and `contributions` (rows, classes, features)."""

    classes: tuple[Cell, ...]
    base: Floats
    contributions: Floats


def explain(model: Model, reading: Reading) -> Explanation:
    base = model.theta[:, 0] + model.weights[:, 1:] @ (model.term_mean - model.term_offset)
    return Explanation(model.scored_classes, base, _contributions(model, reading.values))


def importance(model: Model, batch: Batch) -> tuple[Importance, ...]:
    sizes = batch.weights @ np.abs(_contributions(model, batch.values)).sum(axis=1)
    shares = sizes / (sizes.sum() or 1.0)
    ranked = np.argsort(-shares, kind="stable")
    return tuple(Importance(model.features[index].name, float(shares[index])) for index in ranked)


def _contributions(model: Model, values: Values) -> Floats:
    encoder, polynomial = model.encoder, model.polynomial
    columns_of = [{encoder.inputs[index].feature for index in term} for term in polynomial.terms]
    entries = [
        (column, term, 1 / len(columns)) for term, columns in enumerate(columns_of) for column in columns
    ]
    columns, terms, shares = zip(*entries, strict=True)
    split = scipy.sparse.csr_array((shares, (columns, terms)), shape=(len(model.features), model.n_terms))
    contributions = np.empty((len(values), len(model.theta), len(model.features)))
    for rows in chunks(len(values), model.n_terms):
        deviations = encoder.terms(values.take(rows), polynomial, model.n_terms) - model.term_mean[:, None]
        for index, weights in enumerate(model.weights[:, 1:]):
            contributions[rows, index] = (split @ (deviations * weights[:, None])).T
    return contributions
