"""A basis and its weights, arranged so that scoring rows takes few steps."""

from collections.abc import Sequence

import numpy as np

from polylogit.arrays import Floats
from polylogit.basis.basis import Basis
from polylogit.basis.lookup import SplitBasis
from polylogit.expression import Expression, Lookup, WeightedSum
from polylogit.table.values import Values


class Scorer:
    """scores = weights[:, :1] + weights[:, 1:] @ terms"""

    def __init__(self, basis: Basis, weights: Floats) -> None:
        self.split = split = SplitBasis.of(basis)
        self.intercept = weights[:, :1]
        self.dense_weights = weights[:, 1:][:, split.dense_places]
        self.tables = [category.table(weights[:, 1:]) for category in split.categories]
        self.width = split.dense.terms.width(len(weights)) + len(weights) * len(self.tables)
        self._factored = split.dense.terms.factor(self.dense_weights)
        if self.tables:  # side by side, each with its average level first, so that one step reads them all
            self._joined = np.hstack([np.roll(table, 1, axis=1) for table in self.tables])
            self._starts = np.cumsum([1, *(table.shape[1] for table in self.tables[:-1])])[:, None]
            self._rows = basis.rows.places[[category.feature for category in split.categories]]

    def scores(self, values: Values) -> Floats:
        """Of shape (scores, rows), for few enough rows to work on at once."""
        dense = self.split.dense
        scores = dense.terms.evaluate(self._factored, dense.lower_terms(values))
        scores += self.intercept
        if self.tables:
            scores += self.looked_up(values).sum(axis=1)
        return scores

    def looked_up(self, values: Values) -> Floats:
        """Each table's part of the scores, of shape (scores, tables, rows)."""
        parts: Floats = self._joined.take(values.levels[self._rows] + self._starts, axis=1)
        return parts

    def expression(self, columns: Sequence[Expression]) -> Expression:
        """What `scores` gives, from each feature's expression."""
        parts: list[Expression] = [
            Lookup(table, columns[category.feature])
            for category, table in zip(self.split.categories, self.tables, strict=True)
        ]
        if self.split.dense.n_terms:
            parts.append(WeightedSum(self.dense_weights, self.split.dense.expression(columns)))
        return _total(parts) + self.intercept  # type: ignore[no-any-return]


def _total(parts: Sequence[Expression]) -> Expression:
    """Added in pairs, so that the tree stays shallow however many there are."""
    half = len(parts) // 2
    return _total(parts[:half]) + _total(parts[half:]) if half else parts[0]
