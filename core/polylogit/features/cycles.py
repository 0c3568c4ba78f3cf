"""Which of the calendar's cycles tell of the class, beyond what the trend does."""

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.transforms.calendar import CYCLES, Cycle

_TESTED_ROWS = 50_000
_TREND_DEGREE = 3
_SIGNIFICANCE = 0.005
_LEAST_TURNS = 0.9  # dates that span less of a cycle say nothing of the rest of it


def helpful_cycles(days: Floats, labels: Ints) -> dict[Cycle, tuple[float, ...]]:
    """Each such cycle, with the share of the dates in each of its slots."""
    rows = np.flatnonzero(~np.isnan(days))
    if len(rows) > _TESTED_ROWS:  # not every nth row, which could fall in step with a cycle
        rows = np.random.default_rng(0).choice(rows, _TESTED_ROWS, replace=False)
    days, labels = days[rows], labels[rows]
    if not len(rows) or not (span := np.ptp(days)):
        return {}
    classes = (labels[:, None] == np.unique(labels)).astype(np.float64)
    helpful = {}
    for name, kind in CYCLES.items():
        in_slot = kind.slot_of(days)[:, None] == np.arange(len(kind.slots))
        turns = span / kind.period
        # Over a single turn, a bending trend and the cycle are the same thing.
        trend = np.vander((days - days.min()) / span * 2 - 1, 1 + int(np.clip(turns, 1, _TREND_DEGREE)))
        if turns >= _LEAST_TURNS and _p_value(in_slot.astype(np.float64), trend, classes) < _SIGNIFICANCE:
            helpful[name] = tuple(in_slot.mean(axis=0).tolist())
    return helpful


def _p_value(added: Floats, known: Floats, classes: Floats) -> float:
    """Pillai's test that `added` (rows, a) says nothing of `classes` (rows, k) beyond `known` (rows, b).

    Its trace is the sum of the squared canonical correlations of the two sets of residuals. Times the rows,
    it is chi-squared with the product of their ranks as its degrees of freedom.
    """
    from scipy.special import chdtrc

    explained = _orthonormal(known)
    first, second = (_orthonormal(each - explained @ (explained.T @ each)) for each in (added, classes))
    dof = first.shape[1] * second.shape[1]
    return (
        float(chdtrc(dof, (len(known) - explained.shape[1]) * ((first.T @ second) ** 2).sum()))
        if dof
        else 1.0
    )


def _orthonormal(columns: Floats) -> Floats:
    """A basis of the columns' span, for entries of about 1."""
    squares, directions = np.linalg.eigh(columns.T @ columns)
    kept = squares > 1e-6
    basis: Floats = columns @ (directions[:, kept] / np.sqrt(squares[kept]))
    return basis
