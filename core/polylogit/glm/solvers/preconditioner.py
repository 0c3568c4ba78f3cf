"""A stand-in for the inverse Hessian where classes or levels are many: one block for each class."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from polylogit.arrays import Floats, Ints, Precision
from polylogit.glm.design import Chunk
from polylogit.glm.families import Family
from polylogit.glm.grams import Grams, paired_places
from polylogit.glm.objective import Objective
from polylogit.glm.solvers.cholesky import Cholesky

_LEAST_CURVATURE = 1e-14
_FLOAT32_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class _Levels:
    """One category, given the joint terms. Its inverse Hessian is 1 / `diagonal` + `root` `root`ᵀ."""

    places: Ints
    diagonal: Floats  # (classes, levels, 1)
    root: Floats  # (classes, levels, joint)
    regression: Floats  # (classes, levels, joint): of its indicators on the joint terms


@dataclass(frozen=True, eq=False)
class BlockPreconditioner:
    """The inverse of the Hessian's block for each class (block Jacobi), by Schur complements.

    The dense terms and the smallest categories are `joint`, and keep their whole matrix. Each other category
    is taken to be independent of the rest given those, so that its cost is linear in its levels. With two
    classes and one such category, this is the Hessian's own inverse.
    """

    family: Family
    joint: Ints
    inverse: Floats  # (classes, joint, joint)
    categories: list[_Levels]

    @classmethod
    def at(cls, objective: Objective, theta: Floats, n_joint: int) -> "BlockPreconditioner":
        """In one pass over the rows. `n_joint` is the number of coded categories that are joint."""
        coding, ridge = objective.coding, objective.penalty / objective.total_weight
        grams = objective.blocks.sum(partial(_class_grams, objective.without_rows(), theta, n_joint))
        columns = grams.columns(coding) / objective.n_rows
        joint = paired_places(coding, n_joint) if coding else np.arange(len(ridge))
        among_joint = columns[:, joint]
        if coding is None:
            among_joint *= 1 + _FLOAT32_ROUNDING * np.eye(len(joint))
        inverse = np.array([Cholesky.of(block, ridge[joint]).inverse() for block in among_joint])
        categories = []
        if coding:
            diagonals = np.maximum(grams.level_diagonal(coding) / objective.n_rows + ridge, _LEAST_CURVATURE)
            for category in coding.categories[n_joint:]:
                places = 1 + category.places
                crossed, diagonal = columns[:, places], diagonals[:, places, None]
                means = crossed / diagonal
                schur = among_joint - crossed.mT @ means
                roots = np.array([Cholesky.of(block, ridge[joint]).inverse_root() for block in schur])
                categories.append(_Levels(places, diagonal, means @ roots.mT, crossed @ inverse))
        return cls(objective.family, joint, inverse, categories)

    def solve(self, vector: Floats) -> Floats:
        """Its product with a flat vector of θ's size."""
        gradient = self.family.to_classes(vector.reshape(self.family.n_scores, -1))[:, :, None]
        joint = gradient[:, self.joint]
        step, joint_step = np.empty_like(gradient), self.inverse @ joint
        for levels in self.categories:
            left = gradient[:, levels.places] - levels.regression @ joint
            step[:, levels.places] = own = left / levels.diagonal + levels.root @ (levels.root.mT @ left)
            joint_step -= levels.regression.mT @ own
        step[:, self.joint] = joint_step
        return self.family.from_classes(step[:, :, 0]).ravel()


def _class_grams(objective: Objective, theta: Floats, n_joint: int, block: Iterable[Chunk]) -> Grams:
    family, unit = objective.family, objective.n_rows / objective.total_weight
    # Beside levels, the intercept is all but redundant, and what is left of it takes float64 to see.
    precision: Precision = np.float64 if objective.coding else np.float32
    # At θ = 0 the classes are alike, and one block serves them all.
    by_class = family.to_classes(theta)[: None if theta.any() else 1]
    weigh = family.variances if theta.any() else partial(np.full_like, fill_value=_first_variance(family))
    grams = Grams.zeros(len(by_class), theta.shape[1], objective.coding, n_joint)
    for chunk in block:
        grams.add(chunk, chunk.scores(by_class), weigh, unit, precision)
    return grams


def _first_variance(family: Family) -> float:
    return 1 / 4 if family.n_scores == 1 else 1 / (family.n_scores + 1)
