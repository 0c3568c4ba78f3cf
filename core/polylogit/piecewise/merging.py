"""One set of products from those of all folds. Each fold chose with some luck, and much of that cancels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from polylogit.arrays import Floats
from polylogit.piecewise.growth import Growth
from polylogit.piecewise.rounds import Round


@dataclass(frozen=True, eq=False)
class Merged:
    """Products, with the folds' means of their prior variances and of θ, of shape (scores, products)."""

    products: list[tuple[int, ...]]
    variances: Floats
    theta: Floats

    @classmethod
    def of(cls, growths: Sequence[Growth], at: Round, n_main: int) -> Self:
        """`n_main` columns of each θ come before those of its products."""
        thetas = [theta[:, n_main:] for theta in at.thetas]
        counted = [(growth, theta.shape[1]) for growth, theta in zip(growths, thetas, strict=True)]
        place: dict[tuple[int, ...], int] = {}
        places = np.array(
            [
                place.setdefault(each, len(place))
                for growth, count in counted
                for each in growth.products[:count]
            ],
            int,
        )
        spreads = np.concatenate([growth.spreads[:count] for growth, count in counted])
        sums = np.array([np.bincount(places, row) for row in (at.variance / spreads, *np.hstack(thetas))])
        return cls(list(place), sums[0] / len(growths), sums[1:] / len(growths))

    def pruned(self, share: float) -> Self:
        """Without the weakest products, which hold that share of Σ θ² / variance. The rest are loosened."""
        sizes = (self.theta**2).sum(axis=0) / self.variances
        order = np.argsort(sizes, kind="stable")
        kept = order[np.cumsum(sizes[order]) >= share * sizes.sum()][::-1]
        kept = kept[np.argsort([len(self.products[i]) for i in kept], kind="stable")]  # quicker to compute
        leeway = (len(order) / max(len(kept), 1)) ** 0.5
        return type(self)(
            [self.products[i] for i in kept], self.variances[kept] * leeway, self.theta[:, kept]
        )
