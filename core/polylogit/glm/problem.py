"""One model's form, and the objective that it makes with the training rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from polylogit.arrays import Floats, Mask
from polylogit.basis.basis import Encoder
from polylogit.basis.polynomial import Polynomial
from polylogit.glm.design import Expanded, designs_of, moments_of_terms, rescaled, unscaled_terms
from polylogit.glm.families import Family, family_for
from polylogit.glm.objective import Objective
from polylogit.glm.scaler import Moments, Scaler
from polylogit.glm.solvers import dual
from polylogit.options import Scaling
from polylogit.preparation.pipeline import Prepared
from polylogit.table.blocks import InMemory
from polylogit.table.labelled import Batch

_EXPANDED_CELLS = 2**18
_DUAL_CELLS = 2**25


@dataclass(frozen=True)
class Form:
    """Which terms a model has."""

    degree: int
    scaling: Scaling
    category_products: bool


@dataclass(frozen=True)
class Shrinkage:
    """How hard each term is penalised. With no penalty, C is infinite."""

    C: float
    degree_penalty: float
    interaction_penalty: float
    column_penalties: tuple[float, ...] | None  # one for each feature
    shrink_rare_levels: bool


@dataclass(frozen=True, eq=False)
class Basis:
    """A form applied to a table's features."""

    encoder: Encoder
    polynomial: Polynomial

    def penalty(self, shrinkage: Shrinkage) -> Floats:
        """The factor on ½θ² for each term as fitted."""
        degrees, is_interaction = self.traits
        factors = shrinkage.degree_penalty ** (degrees - 1.0) / shrinkage.C
        factors[is_interaction] *= shrinkage.interaction_penalty
        if shrinkage.column_penalties is not None:
            factors *= self._products(
                [shrinkage.column_penalties[each.feature] for each in self.encoder.inputs]
            )
        return factors * self._rarity if shrinkage.shrink_rare_levels else factors

    @cached_property
    def traits(self) -> tuple[Floats, Mask]:
        """Each term's degree, and whether it multiplies different inputs."""
        terms = self.polynomial.terms
        degrees = np.array([len(term) for term in terms], float)
        return degrees, np.array([term[0] != term[-1] for term in terms])

    @cached_property
    def column_powers(self) -> Floats:
        """How often each feature (columns) is a factor of each term (rows)."""
        powers = np.zeros((self.polynomial.n_terms, len(self.encoder.features)))
        for row, term in zip(powers, self.polynomial.terms, strict=True):
            for index in term:
                row[self.encoder.inputs[index].feature] += 1
        return powers

    @cached_property
    def _rarity(self) -> Floats:
        """Undoes how standardising stretches a rare level's indicator, which frees it from the penalty."""
        if self.encoder.scaling == "none":
            return np.ones(self.polynomial.n_terms)
        return self._products(
            [
                1 if each.kind == "number" else 0.25 / max(each.deviation**2, 1e-30)
                for each in self.encoder.inputs
            ]
        )

    def _products(self, by_input: list[float]) -> Floats:
        """For each term, the product of its inputs' values."""
        products = np.empty((self.polynomial.n_terms, 1))
        products[: len(by_input), 0] = by_input
        return self.polynomial.expand(products)[:, 0]


@dataclass(frozen=True, eq=False)
class Problem:
    """The objective in the solver's coordinates, which `scaler` defines. `rows` is set if it is expanded."""

    basis: Basis
    moments: Moments
    scaler: Scaler
    objective: Objective
    rows: Expanded | None
    class_weights: Floats | None

    @classmethod
    def of(cls, prepared: Prepared, basis: Basis, conditioned: bool) -> "Problem":
        """Unpenalised, on all the training rows."""
        n_terms, n_rows = basis.polynomial.n_terms, prepared.n_rows
        cells = _DUAL_CELLS if dual.is_worthwhile(n_terms, n_rows) else _EXPANDED_CELLS
        family, class_weights = family_for(len(prepared.classes)), prepared.class_weights
        blocks = prepared.train.blocks
        if isinstance(blocks, InMemory) and n_rows * n_terms <= cells:
            return cls.expanded(blocks.block, basis, family, class_weights, conditioned)
        designs, moments = designs_of(blocks, basis.encoder, basis.polynomial, family.n_scores)
        scaler = _scaler(moments, basis.encoder, conditioned)
        total = float(np.sum(prepared.class_totals * (1 if class_weights is None else class_weights)))
        chunks = designs.map(partial(rescaled, scaler=scaler, class_weights=class_weights))
        objective = Objective(chunks, family, np.zeros(1 + n_terms), n_rows, total)
        return cls(basis, moments, scaler, objective, None, class_weights)

    @classmethod
    def expanded(
        cls,
        batch: Batch,
        basis: Basis,
        family: Family,
        class_weights: Floats | None,
        conditioned: bool = True,
    ) -> "Problem":
        terms = unscaled_terms(batch, basis.encoder, basis.polynomial)
        moments = moments_of_terms(terms, batch.weights, basis.encoder)
        scaler = _scaler(moments, basis.encoder, conditioned)
        rows = Expanded(scaler.apply(terms), batch.labels, batch.reweighted(class_weights).weights)
        return cls(
            basis, moments, scaler, Objective.of(rows, family, np.zeros(len(terms))), rows, class_weights
        )

    def penalised(self, shrinkage: Shrinkage) -> "Problem":
        with np.errstate(over="ignore"):
            penalty = np.minimum(np.minimum(self.basis.penalty(shrinkage), 1e200) * self.stretch**2, 1e200)
        return replace(self, objective=replace(self.objective, penalty=np.append(0.0, penalty)))

    def on(self, batch: Batch) -> Expanded:
        """Other rows in this problem's coordinates."""
        terms = self.scaler.apply(unscaled_terms(batch, self.basis.encoder, self.basis.polynomial))
        return Expanded(terms, batch.labels, batch.reweighted(self.class_weights).weights)

    @property
    def stretch(self) -> Floats:
        """θ as fitted, over θ in the solver's coordinates."""
        return self.scaler.factor * self.moments.as_fitted(self.basis.encoder)[1]

    def as_fitted(self, theta: Floats) -> Floats:
        offset, _ = self.moments.as_fitted(self.basis.encoder)
        shift = (theta[:, 1:] * self.scaler.factor) @ (offset - self.scaler.offset)
        fitted = np.column_stack([theta[:, 0] * self.scaler.constant + shift, theta[:, 1:] * self.stretch])
        return self.objective.family.to_classes(fitted)


def _scaler(moments: Moments, encoder: Encoder, conditioned: bool) -> Scaler:
    if conditioned:
        return moments.conditioned(encoder.centred)
    offset, scale = moments.as_fitted(encoder)
    return Scaler(offset, 1 / scale, float(encoder.centred))
