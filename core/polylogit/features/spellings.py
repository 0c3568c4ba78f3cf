"""Spellings that would be one level, such as Aa and AA or 1.1 and 1.10, but that the classes tell apart."""

import numpy as np

from polylogit.arrays import Ints
from polylogit.table.cells import as_key, as_spelling
from polylogit.table.columns import Cells

MAX_VERSIONS = 50  # more numbers than this are a quantity, however they are spelt

_LEAST_ROWS = 5
_MAX_SPELLINGS = 1000
_SIGNIFICANCE = 1e-3


def told_apart(cells: Cells, labels: Ints) -> frozenset[str]:
    """The spellings whose classes differ from their twins', by Pearson's chi-squared test."""
    common = np.flatnonzero(cells.counts() >= _LEAST_ROWS).tolist()
    twins: dict[str, dict[str, list[int]]] = {}
    for code in common if len(common) <= _MAX_SPELLINGS else ():
        cell = cells.values[code]
        twins.setdefault(as_key(cell), {}).setdefault(as_spelling(cell), []).append(code)
    groups = [group for group in twins.values() if len(group) > 1]
    if not groups:
        return frozenset()
    n_classes = int(labels.max()) + 1
    pairs = np.bincount((cells.codes + 1) * n_classes + labels, None, (len(cells.values) + 1) * n_classes)
    rows = pairs.reshape(-1, n_classes)[1:]
    return frozenset(
        spelling
        for group in groups
        if _p_value(np.array([rows[codes].sum(axis=0) for codes in group.values()]))
        < _SIGNIFICANCE / len(groups)
        for spelling in group
    )


def _p_value(counts: Ints) -> float:
    """Of independence, for counts of shape (spellings, classes)."""
    from scipy.special import chdtrc

    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    dof = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(dof, ((counts - expected) ** 2 / expected).sum())) if dof else 1.0
