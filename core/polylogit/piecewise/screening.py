"""Finding the products that would lower the loss most, by their score statistics.

Every parent × piece is rated from histograms, as boosted trees rate their splits. The best are then built,
and picked one by one for what each adds to those before it.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.piecewise.pieces import Pieces, multiply

_AXES_PER_PARENT = 3
_SHORTLIST = 3  # for each product that is wanted


class Proposal(NamedTuple):
    """`product` is `parent` × `piece`. `sign` is the one that monotone columns leave it, or 0."""

    parent: tuple[int, ...]
    piece: int
    product: tuple[int, ...]
    sign: int


@dataclass(frozen=True, eq=False)
class Screen:
    """Some `rows`, with their weighted `residuals` (labels less probabilities) and `curvatures`."""

    pieces: Pieces
    rows: Ints
    residuals: Floats  # (scores, rows)
    curvatures: Floats
    penalty: float

    def best(
        self, parents: Sequence[tuple[int, ...]], taken: Collection[tuple[int, ...]], count: int
    ) -> list[tuple[Proposal, float]]:
        """Up to `count` new products, each with twice the loss that it is expected to save."""
        gains, is_negated = self._rated(parents)
        proposals: dict[tuple[int, ...], Proposal] = {}
        for piece, place in self._shortlist(gains, _SHORTLIST * count):
            negation = self.pieces.negation(piece)
            better = negation if is_negated[piece, place] and self.pieces.exists[negation] else piece
            proposal = self._proposal(parents[place], better)
            if proposal and proposal.product not in taken:
                proposals.setdefault(proposal.product, proposal)
        return self._forward_selection(list(proposals.values()), count) if proposals else []

    def _built(self, products: Sequence[tuple[int, ...]]) -> Floats:
        return multiply(products, self._values, np.empty((len(products), len(self.rows)), np.float32))

    @cached_property
    def _values(self) -> Callable[[int], Floats]:
        pieces, rows = self.pieces, self.rows
        return cache(lambda piece: pieces.values(piece).take(rows))

    def _rated(self, parents: Sequence[tuple[int, ...]]) -> tuple[Floats, Floats]:
        """gradient² / curvature, of shape (pieces, parents), for the better of a piece and its negation."""
        by_row, n_scores, n_parents = self._built(parents).T.copy(), len(self.residuals), len(parents)
        amounts = np.empty((len(by_row), n_scores + 1, n_parents), np.float32)
        np.multiply(self.residuals.T[:, :, None], by_row[:, None], out=amounts[:, :-1])
        np.multiply(by_row * by_row, self.curvatures[:, None], out=amounts[:, -1])
        histograms = self.pieces.histograms(self.rows, amounts.reshape(len(by_row), -1))
        sums = np.empty((self.pieces.count, n_scores + 1, n_parents), np.float32)
        squares = np.empty((self.pieces.count, n_parents), np.float32)
        spans = pairwise(self.pieces.starts)
        for binned, histogram, (start, end) in zip(self.pieces.binned, histograms, spans, strict=True):
            np.matmul(binned.table, histogram, out=sums[start:end].reshape(end - start, -1))
            np.matmul(binned.squares, histogram[:, -n_parents:], out=squares[start:end])
        totals = histograms[0].sum(axis=0).reshape(-1, n_parents)
        plain = (sums[:, :-1] ** 2).sum(axis=1) / (squares + self.penalty)
        rest = np.maximum(totals[-1] - 2 * sums[:, -1] + squares, 0)
        negated = ((totals[:-1] - sums[:, :-1]) ** 2).sum(axis=1) / (rest + self.penalty)
        return np.maximum(plain, negated), negated > plain

    def _shortlist(self, gains: Floats, count: int) -> list[tuple[int, int]]:
        """Pairs of a piece and a parent's place. A parent offers one piece from each of its best axes."""
        starts = self.pieces.starts
        best = np.maximum.reduceat(gains, starts[:-1])
        axes = np.argsort(-best, axis=0, kind="stable")[:_AXES_PER_PARENT].ravel()
        parents = np.arange(len(axes)) % gains.shape[1]
        order = np.argsort(-best[axes, parents], kind="stable")[:count]
        return [
            (starts[axis] + int(gains[starts[axis] : starts[axis + 1], parent].argmax()), parent)
            for axis, parent in zip(axes[order].tolist(), parents[order].tolist(), strict=True)
        ]

    def _proposal(self, parent: tuple[int, ...], piece: int) -> Proposal | None:
        """No piece is negative, so a product is monotone in a column if its pieces of that column agree."""
        product = self.pieces.extended(parent, piece)
        if len(product) == 1:  # alone, a piece and its negation differ only by the constant
            product = (product[0] % self.pieces.count,)
        signs = {self.pieces.directions[each] for each in product} - {0}
        if len(signs) > 1 or self.pieces.reads_a_gap(product):
            return None
        return Proposal(parent, piece, product, sum(signs))

    def _forward_selection(self, proposals: list[Proposal], count: int) -> list[tuple[Proposal, float]]:
        """A Cholesky factorisation of the proposals' curvature that pivots on the greatest gain."""
        terms = self._built([each.product for each in proposals])
        terms -= (terms @ self.curvatures / self.curvatures.sum())[:, None]
        slopes = terms @ self.residuals.T
        terms *= np.sqrt(self.curvatures)
        gram = terms @ terms.T
        left = gram.diagonal() + np.float32(self.penalty)
        left[slopes[:, 0] * [each.sign for each in proposals] < 0] = np.inf
        root, picked = np.zeros((count, len(proposals)), np.float32), []
        for step in range(count):
            gains = (slopes * slopes).sum(axis=1) / left
            if not gains[pivot := int(gains.argmax())] > 0:
                break
            picked.append((proposals[pivot], float(gains[pivot])))
            scale = left[pivot] ** -0.5
            root[step] = column = (gram[pivot] - root[:step, pivot] @ root[:step]) * scale
            slopes -= column[:, None] * (slopes[pivot] * scale)
            left = np.maximum(left - column * column, self.penalty)
            left[pivot] = np.inf
        return picked
