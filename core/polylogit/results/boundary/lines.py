"""The lines along which the highest of several scores passes from one class to another.

Scores are known on a grid. Each cell is cut into four triangles, and every score is taken to be linear on
each, so all pairs of classes see the same surfaces and their lines meet exactly. Points are in grid steps.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np
from contourpy import contour_generator

from polylogit.arrays import Floats, Ints, Mask


def trace(scores: Floats) -> Iterator[tuple[int, int, Floats]]:
    """Each line in `scores` (rows, columns, classes): its two classes and its (column, row) points."""
    cells, contenders = _contested_cells(scores)
    meetings = contenders.T.astype(np.float32) @ contenders
    for first, second in np.argwhere(np.triu(meetings, 1)).tolist():
        shared = cells[contenders[:, first] & contenders[:, second]]
        (top, left), (bottom, right) = shared.min(axis=0), shared.max(axis=0) + 2
        window = scores[top:bottom, left:right]
        ties = contour_generator(z=window[..., second] - window[..., first], quad_as_tri=True).lines(0)
        for tie in cast(list[Floats], ties):
            along = _interpolate(window, tie)
            lead = along[:, [first]] - np.delete(along, [first, second], axis=1)
            for piece in _where_leading(tie, lead):
                yield first, second, piece + np.array([left, top])


def _contested_cells(scores: Floats) -> tuple[Ints, Mask]:
    """The cells whose corners disagree, as (row, column), and the classes that could win inside each.

    A class may win between the corners without winning at any, unless a winner beats it at all four.
    """
    winners = scores.argmax(axis=2)
    corner_winners = np.stack([winners[:-1, :-1], winners[:-1, 1:], winners[1:, :-1], winners[1:, 1:]])
    cells = np.argwhere((corner_winners != corner_winners[0]).any(axis=0))
    corners = _corners(scores, *cells.T)
    contenders = np.ones(corners.shape[1:], dtype=bool)
    for winner in corners.argmax(axis=2):
        contenders &= (corners >= corners[:, np.arange(len(cells)), winner, None]).any(axis=0)
    return cells, contenders


def _corners(scores: Floats, rows: Ints, columns: Ints) -> Floats:
    return np.stack([scores[rows + down, columns + right] for down in (0, 1) for right in (0, 1)])


def _interpolate(scores: Floats, line: Floats) -> Floats:
    """Every class's score at each point of the line."""
    cell = np.minimum(line.astype(np.intp), [scores.shape[1] - 2, scores.shape[0] - 2])
    u, v = (line - cell - 0.5).T[..., None]
    twist = np.sign(u * v) * np.minimum(abs(u), abs(v)) / 2  # u·v, made linear on each triangle
    a, b, c, d = _corners(scores, cell[:, 1], cell[:, 0])
    plane = (a + b + c + d) / 4 + (b + d - a - c) / 2 * u + (c + d - a - b) / 2 * v
    return np.asarray(plane + (a + d - b - c) * twist)


def _where_leading(line: Floats, lead: Floats) -> list[Floats]:
    """The pieces of the line on which no column of `lead` (points, other classes) is negative."""
    before, after = lead[:-1], lead[1:]
    changes = (before < 0) != (after < 0)
    zero_at = np.divide(before, before - after, out=np.ones_like(before), where=changes)
    enters = np.where(before < 0, zero_at, 0).max(axis=1, initial=0)
    leaves = np.where(after < 0, zero_at, 1).min(axis=1, initial=1)
    kept = np.flatnonzero(enters < leaves)
    if len(kept) == 0:
        return []
    steps = np.diff(line, axis=0)
    starts, ends = line[:-1] + enters[:, None] * steps, line[1:] - (1 - leaves[:, None]) * steps
    runs = np.split(kept, np.flatnonzero((np.diff(kept) > 1) | (leaves[kept[:-1]] < 1)) + 1)
    pieces = [np.vstack([starts[run[0]], ends[run]]) for run in runs]
    if len(pieces) > 1 and (pieces[-1][-1] == pieces[0][0]).all():  # a loop that began inside a piece
        pieces[0] = np.vstack([pieces.pop(), pieces[0][1:]])
    return pieces
