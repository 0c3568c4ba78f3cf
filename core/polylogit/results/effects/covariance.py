"""Laplace's approximation to the covariance of a model's weights, from a sample of its training rows.

It inverts the Hessian of the penalised loss. Where rows are weighted or come in groups, it is the sandwich
H⁻¹ (B + penalty) H⁻¹, with B the sum of the outer products of each group's gradient.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
import scipy

from polylogit.arrays import Floats, Ints, chunks
from polylogit.basis.subset import of_products
from polylogit.fitted import FittedModel
from polylogit.glm.families import family_for
from polylogit.glm.solvers.cholesky import Cholesky
from polylogit.preparation.sample import Sample
from polylogit.table.values import Batch

_MOST_JOINT = 1_500  # unknowns in one Hessian
_FEWEST_JOINT = 300  # terms, however many classes there are
_LEAST_INFORMATION = 1e-6  # in rows, so that a term that no sampled row has gets a wide but finite band


@dataclass(frozen=True, eq=False)
class SampledRows:
    """Rows that stand for `expansion` times as many. Those of one of the `clusters` are not independent."""

    batch: Batch
    expansion: float
    clusters: Ints | None

    @classmethod
    def of(cls, sample: Sample, class_weights: Floats | None) -> Self:
        are_counts = class_weights is None and not (sample.drawn.weights % 1).any()
        clusters = None if are_counts else np.arange(len(sample))
        return cls(sample.batch.reweighted(class_weights), sample.expansion, clusters)


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of the unscaled weights, for each score.

    `joint` has the shape (scores, n, n) and covers the n terms that have `places` in it. The others, at -1,
    are past what one Hessian can hold. They count as independent, with the variances `lone`.
    """

    places: Ints
    joint: Floats
    lone: Floats

    @classmethod
    def of(cls, model: FittedModel, sample: Sample, class_weights: Floats | None, penalty: Floats) -> Self:
        """`penalty` holds each term's factor on ½θ²."""
        sampled = SampledRows.of(sample, class_weights)
        basis, batch = model.basis, sampled.batch
        with np.errstate(over="ignore"):
            precision = np.minimum(penalty * model.term_scale**2, 1e300) / sampled.expansion
        scores = model.scores(batch.values)
        joint, others = _split(model)
        places, lone = np.full(basis.n_terms, -1), np.zeros((len(scores), basis.n_terms))
        places[joint] = np.arange(len(joint))
        if len(others):
            information = _curvatures(model, scores) * batch.weights
            lone[:, others] = 1 / (_diagonal(model, others, batch, information) + precision[others])
        terms = np.empty((1 + len(joint), len(batch)))
        terms[0], terms[1:] = basis.intercept, _centred(model, joint, batch)
        blocks = _blocks(model, terms, scores, sampled, np.append(0, precision[joint]))
        return cls(places, blocks[:, 1:, 1:] / sampled.expansion, lone / sampled.expansion)

    def variances(self, terms: Ints, contrasts: Floats) -> Floats:
        places = self.places[terms]
        inside, places = contrasts[:, places >= 0], places[places >= 0]
        forms = ((inside @ self.joint[:, places[:, None], places]) * inside).sum(axis=2)
        return np.asarray(forms + self.lone[:, terms] @ contrasts.T**2)


def _split(model: FittedModel) -> tuple[Ints, Ints]:
    """The terms for the Hessian and the rest: long products and rare levels, which sway others the least."""
    basis = model.basis
    lengths = np.array(list(map(len, basis.terms.factors)))
    rarity = np.minimum(basis.terms.multiply([each.rarity for each in basis.inputs]), 1e30)
    ranked = np.argsort(rarity * 10.0**lengths, kind="stable")
    most = max(_MOST_JOINT // len(model.theta), _FEWEST_JOINT)
    return np.sort(ranked[:most]), np.sort(ranked[most:])


def _centred(model: FittedModel, terms: Ints, batch: Batch) -> Floats:
    factors = model.basis.terms.factors
    values = of_products(model.basis, [factors[term] for term in terms]).expand(batch.values)
    values -= model.term_mean[terms, None] * model.basis.intercept
    return values


def _curvatures(model: FittedModel, scores: Floats) -> Floats:
    """Of each score while the others are held."""
    probabilities = model.link(scores)[: len(scores)]
    return probabilities * (1 - probabilities)


def _diagonal(model: FittedModel, terms: Ints, batch: Batch, information: Floats) -> Floats:
    runs = chunks(len(terms), len(batch))
    sums = np.hstack([information @ (_centred(model, terms[run], batch) ** 2).T for run in runs])
    return np.asarray(sums + _LEAST_INFORMATION)


def _blocks(model: FittedModel, terms: Floats, scores: Floats, sampled: SampledRows, ridge: Floats) -> Floats:
    """Of shape (scores, size, size). With too many unknowns, each class is taken against the rest."""
    batch, family = sampled.batch, family_for(len(model.classes))
    is_own = batch.labels == np.arange(len(model.classes))[:, None]
    residuals = model.link(scores) - is_own
    if len(scores) == 1 or family.n_scores * len(terms) > _MOST_JOINT + len(scores):
        by_score = zip(_curvatures(model, scores), residuals[: len(scores)], strict=True)
        return np.array([_inverse(terms, c[None, None], r[None], sampled, ridge) for c, r in by_score])
    contrasts = family.to_classes(np.eye(family.n_scores))
    inverse = _inverse(terms, family.curvature(contrasts.T @ scores), contrasts.T @ residuals, sampled, ridge)
    by_pair = inverse.reshape(family.n_scores, len(terms), family.n_scores, len(terms))
    return np.asarray(np.einsum("ka,kb,aibj->kij", contrasts, contrasts, by_pair, optimize=True))


def _inverse(
    terms: Floats, curvature: Floats, residuals: Floats, sampled: SampledRows, ridge: Floats
) -> Floats:
    """For `curvature` of shape (scores, scores, rows) and `residuals` of shape (scores, rows)."""
    n_scores, size, weights = len(residuals), len(terms), sampled.batch.weights
    hessian = np.empty((n_scores, size, n_scores, size))
    for first, second in combinations_with_replacement(range(n_scores), 2):
        if first == second:
            rooted = terms * np.sqrt(curvature[first, first].clip(0) * weights)
            hessian[first, :, first] = rooted @ rooted.T
        else:
            hessian[first, :, second] = hessian[second, :, first] = (
                terms * (curvature[first, second] * weights)
            ) @ terms.T
    ridge = np.tile(ridge, n_scores)
    inverse = Cholesky.of(hessian.reshape(len(ridge), -1), ridge).inverse()
    if sampled.clusters is None:
        return inverse
    rows = np.arange(len(weights))
    members = (scipy.sparse.csr_array((each * weights, (sampled.clusters, rows))) for each in residuals)
    influences = np.hstack([each @ terms.T for each in members]) @ inverse
    return np.asarray(influences.T @ influences + (inverse * ridge) @ inverse)
