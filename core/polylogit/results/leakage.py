"""Columns from which the label can be read off almost without fail."""

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.basis.encoder import FeatureRows
from polylogit.errors import Notice, quote
from polylogit.preparation.pipeline import Prepared

_CHECKED_ROWS = 2_000
_LEAST_ROWS = 20  # fewer are often separated by chance
_LEAST_MINORITY_ROWS = 5  # likewise
_ALLOWED_MISTAKES = 0.02  # of the rows outside the commonest class
_MAX_NOTICES = 5


def check_leakage(prepared: Prepared) -> list[Notice]:
    batch = prepared.sample.thinned(_CHECKED_ROWS).drawn
    labels, values = batch.labels, batch.values
    minority_rows = len(labels) - np.bincount(labels).max()
    if len(labels) < _LEAST_ROWS or minority_rows < _LEAST_MINORITY_ROWS:
        return []
    rows = FeatureRows(prepared.features)
    mistakes = {
        number.name: _number_mistakes(_cross_table(column, labels))
        for number, column in zip(rows.numbers, values.numbers, strict=True)
    } | {
        category.name: _level_mistakes(_cross_table(column, labels))
        for category, column in zip(rows.categories, values.levels, strict=True)
    }
    telling = [name for name, count in mistakes.items() if count <= _ALLOWED_MISTAKES * minority_rows]
    message = "alone gives the label away; if it is not known at the time of prediction, list it in exclude."
    return [Notice("leakage", f"Column {quote(name)} {message}") for name in telling[:_MAX_NOTICES]]


def _cross_table(column: Floats | Ints, labels: Ints) -> Ints:
    """Rows by distinct value, in ascending order, and by class."""
    distinct, places = np.unique(column, return_inverse=True)
    n_classes = int(labels.max()) + 1
    return np.bincount(places * n_classes + labels, None, len(distinct) * n_classes).reshape(-1, n_classes)


def _number_mistakes(table: Ints) -> float:
    """A stray row inside another class's range makes two needless changes of class."""
    changes = int(np.count_nonzero(np.diff(table.argmax(axis=1))))
    return _outvoted(table) + max(changes - (int(table.shape[1]) - 1), 0) / 2


def _level_mistakes(table: Ints) -> float:
    """A level with a single row proves nothing."""
    return _outvoted(table) + int(np.count_nonzero(table.sum(axis=1) == 1)) / 2


def _outvoted(table: Ints) -> int:
    return int(table.sum() - table.max(axis=1).sum())
