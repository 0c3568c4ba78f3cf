"""A stand-in for the inverse Hessian where classes or levels are many: one block for each class."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from polylogit.arrays import Floats, Ints, Precision
from polylogit.glm.design import Chunk, Coded
from polylogit.glm.grams import Grams, paired_places, quadratic_forms
from polylogit.glm.objective import Objective
from polylogit.glm.solvers.cholesky import Cholesky

_MOST_CELLS = 2**24  # classes × terms × joint terms, of which a few arrays are alive at once
_LEAST_CURVATURE = 1e-14
_FLOAT32_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class _Category:
    """Its block of the inverse is 1 / `diagonal` + `root` `root`ᵀ."""

    places: Ints
    diagonal: Floats  # (classes, levels, 1)
    root: Floats  # (classes, levels, joint)
    regression: Floats  # (classes, levels, joint): of its indicators on the joint terms


@dataclass(frozen=True, eq=False)
class ClassBlocks:
    """The inverse of the mean objective's Hessian within each class (block Jacobi), by Schur complements.

    The dense terms, and the categories that depend on larger ones, are `joint` and keep their whole matrix.
    Each other category is taken to be independent of the rest given those, so that its cost is linear in its
    levels. With two classes and one such category, this is the Hessian's own inverse.
    """

    objective: Objective
    joint: Ints
    inverse: Floats  # (classes, joint, joint), of the joint terms alone
    categories: list[_Category]

    @classmethod
    def at(
        cls, objective: Objective, theta: Floats | None, precision: Precision = np.float64
    ) -> "ClassBlocks":
        """In one pass over the rows. None stands for θ = 0, where one block serves all the classes."""
        coding, ridge = objective.coding, objective.penalty / objective.total_weight
        n_joint, joint = joint_terms(objective)
        grams = objective.blocks.sum(
            partial(_class_grams, objective.without_rows(), theta, n_joint, precision)
        )
        columns = grams.columns(coding) / objective.n_rows
        among_joint = columns[:, joint]
        if precision is np.float32:
            among_joint *= 1 + _FLOAT32_ROUNDING * np.eye(len(joint))
        inverse = np.array([Cholesky.of(block, ridge[joint]).inverse() for block in among_joint])
        if coding is None:
            return cls(objective, joint, inverse, [])
        diagonals = np.maximum(grams.level_diagonal(coding) / objective.n_rows + ridge, _LEAST_CURVATURE)
        categories = []
        for places in (1 + category.places for category in coding.categories[n_joint:]):
            crossed, diagonal = columns[:, places], diagonals[:, places, None]
            means = crossed / diagonal
            schur = among_joint - crossed.mT @ means
            roots = np.array([Cholesky.of(block, ridge[joint]).inverse_root() for block in schur])
            categories.append(_Category(places, diagonal, means @ roots.mT, crossed @ inverse))
        return cls(objective, joint, inverse, categories)

    def solve(self, vector: Floats) -> Floats:
        """Its product with a flat vector of θ's size."""
        family = self.objective.family
        by_class = family.to_classes(vector.reshape(family.n_scores, -1))
        return family.from_classes(self.solve_by_class(by_class)).ravel()

    def solve_by_class(self, by_class: Floats) -> Floats:
        """Each block's product with its own row of an array of shape (classes, size)."""
        gradient = by_class[:, :, None]
        joint = gradient[:, self.joint]
        step, joint_step = np.empty_like(gradient), self.inverse @ joint
        for each in self.categories:
            left = gradient[:, each.places] - each.regression @ joint
            step[:, each.places] = own = left / each.diagonal + each.root @ (each.root.mT @ left)
            joint_step -= each.regression.mT @ own
        step[:, self.joint] = joint_step
        return step[:, :, 0]

    def forms(self, chunk: Chunk) -> Floats:
        """termsᵀ H⁻¹ terms for each class and row, of shape (classes, rows)."""
        among_joint = self._columns[:, self.joint]
        if not isinstance(chunk, Coded):
            return quadratic_forms(among_joint, chunk.scaled_terms(np.float64))
        squares, crossed, levels = self._by_slot
        terms = chunk.slots.look_up(levels)
        terms[:, np.searchsorted(self.joint, chunk.coding.dense_places)] = chunk.dense.scaled_terms(
            np.float64
        ).T
        forms = quadratic_forms(among_joint, terms.T) + chunk.slots.look_up(squares).T
        for own, of_class in zip(forms, crossed, strict=True):
            own += 2 * np.einsum("nj,nj->n", chunk.slots.look_up(of_class), terms)
        return forms

    def contrast_forms(self, places: Ints, contrasts: Floats) -> Floats:
        """contrastᵀ H⁻¹ contrast, of shape (classes, contrasts), for contrasts of θ's entries at `places`."""
        is_joint = np.isin(places, self.joint)
        crossed = self._columns[:, places[:, None], np.searchsorted(self.joint, places[is_joint])]
        forms = ((contrasts * (2 - is_joint)) @ crossed * contrasts[:, is_joint]).sum(axis=2)
        for each in self.categories:
            _, own, levels = np.intersect1d(places, each.places, return_indices=True)
            forms += 1 / each.diagonal[:, levels, 0] @ np.square(contrasts[:, own]).T
            forms += np.square(contrasts[:, own] @ each.root[:, levels]).sum(axis=2)
        return np.asarray(forms)

    @cached_property
    def diagonal(self) -> Floats:
        """Of shape (classes, size)."""
        diagonal = np.empty(self._columns.shape[:2])
        diagonal[:, self.joint] = np.einsum("kjj->kj", self._columns[:, self.joint])
        for each in self.categories:
            diagonal[:, each.places] = 1 / each.diagonal[:, :, 0] + np.square(each.root).sum(axis=2)
        return diagonal

    @cached_property
    def _columns(self) -> Floats:
        """The inverse's columns for the joint terms, of shape (classes, size, joint)."""
        columns = np.empty((len(self.inverse), self.objective.shape[1], len(self.joint)))
        columns[:, self.joint] = self.inverse
        for each in self.categories:
            crossed = each.regression / each.diagonal + each.root @ (each.root.mT @ each.regression)
            columns[:, each.places] = -crossed
            columns[:, self.joint] += each.regression.mT @ crossed
        return columns

    @cached_property
    def _by_slot(self) -> tuple[Floats, list[Floats], Floats]:
        """For each slot: its form alone, its row of each class's `_columns`, and its joint terms."""
        assert self.objective.coding is not None
        spread = self.objective.coding.spread
        apart = spread.multiply(~np.isin(np.arange(spread.shape[1]), self.joint)).tocsr()
        crossed = [np.asarray(apart @ columns) for columns in self._columns]
        return np.asarray(apart.power(2) @ self.diagonal.T), crossed, spread[:, self.joint].toarray()


def joint_terms(objective: Objective) -> tuple[int, Ints]:
    """How many coded categories are joint, and the places of all joint terms."""
    if (coding := objective.coding) is None:
        return 0, np.arange(objective.shape[1])
    places = paired_places(coding, coding.n_dependent)
    return (coding.n_dependent, places) if _fit(objective, places) else (0, coding.dense_places)


def blocks_fit(objective: Objective) -> bool:
    return _fit(objective, joint_terms(objective)[1])


def _fit(objective: Objective, joint: Ints) -> bool:
    n_scores, size = objective.shape
    return n_scores * size * len(joint) <= _MOST_CELLS


def _class_grams(
    objective: Objective, theta: Floats | None, n_joint: int, precision: Precision, block: Iterable[Chunk]
) -> Grams:
    family, unit = objective.family, objective.n_rows / objective.total_weight
    weigh: Callable[[Floats], Floats] = family.variances
    by_class = family.to_classes(np.zeros(objective.shape) if theta is None else theta)
    if theta is None:
        by_class, weigh = by_class[:1], partial(np.full_like, fill_value=weigh(by_class[:, :1])[0, 0])
    grams = Grams.zeros(len(by_class), by_class.shape[1], objective.coding, n_joint)
    for chunk in block:
        grams.add(chunk, chunk.scores(by_class), weigh, unit, precision)
    return grams
