"""Where a model changes its mind: its predictions over one or two numeric features, the rest held still."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.errors import Notice
from polylogit.fitted import REWEIGHTED, FittedModel
from polylogit.preparation.draws import lowest, priorities
from polylogit.results.boundary.slice import Slice
from polylogit.table.cells import Cell
from polylogit.table.columns import Column, Table

DEFAULT_RESOLUTION = 200
MAX_POINTS = 5000  # more would only cover one another
_BISECTIONS = 50


@dataclass(frozen=True, eq=False)
class Contour:
    """A line along which two classes meet. A closed line ends on its first point."""

    classes: tuple[Cell, Cell]
    points: Floats  # (points, 2)


@dataclass(frozen=True, eq=False)
class Boundary:
    """`labels[j, i]` is the index of the class predicted at `(x[i], y[j])`, and `probabilities` likewise.

    Over one feature there is no `y` and no `j`, and `crossings` stands in for `contours`.
    """

    features: tuple[str, ...]
    classes: tuple[Cell, ...]
    fixed: Mapping[str, Cell | None]
    threshold: float | None  # with `positive_class`, for two classes only
    positive_class: Cell | None
    x: Floats
    y: Floats | None
    labels: Ints
    probabilities: Floats
    contours: tuple[Contour, ...]
    crossings: tuple[float, ...] | None
    warnings: tuple[Notice, ...]

    @property
    def positive(self) -> int:
        """The index of the positive class."""
        return self.classes.index(self.positive_class)


@dataclass(frozen=True, eq=False)
class Points:
    """Rows to draw on a boundary. `labels` holds class indexes, and -1 for a row with no label."""

    x: Floats
    y: Floats | None
    labels: Ints
    warnings: tuple[Notice, ...]


def boundary(
    model: FittedModel,
    *,
    features: Sequence[str] | None = None,
    axis: Sequence[float] | None = None,
    resolution: int = DEFAULT_RESOLUTION,
    fixed: Mapping[str, Cell | None] | None = None,
    threshold: float | None = None,
    positive_class: Cell | None = None,
) -> Boundary:
    """`axis` is xmin, xmax, ymin, ymax. What `fixed` omits is held at its median or commonest level."""
    rule = model.rule.overridden(model.classes, threshold, positive_class)
    positive, cutoff = rule.positive, rule.threshold
    view = Slice.of(model, features, fixed or {})
    grid = view.grid(axis, resolution)
    is_curve, is_pair = len(grid) == 1, len(model.classes) == 2
    shape = (resolution,) * len(grid)

    def decide(scores: Floats) -> Ints:
        return rule.decide(model.link(scores).T)

    scores = view.scores([values.ravel() for values in np.meshgrid(*grid)])
    labels = decide(scores).reshape(shape)
    return Boundary(
        features=tuple(feature.name for feature in view.axes),
        classes=model.classes,
        fixed=view.fixed,
        threshold=cutoff if is_pair else None,
        positive_class=model.classes[positive] if is_pair else None,
        x=grid[0],
        y=None if is_curve else grid[1],
        labels=labels,
        probabilities=np.ascontiguousarray(model.link(scores).T).reshape(*shape, -1),
        contours=() if is_curve else _contours(model, scores, positive, cutoff, *grid),
        crossings=_crossings(grid[0], labels, lambda x: decide(view.scores([x]))) if is_curve else None,
        warnings=(*view.warnings(grid), *[REWEIGHTED] * model.reweighted),
    )


def _contours(
    model: FittedModel, scores: Floats, positive: int, threshold: float, x: Floats, y: Floats
) -> tuple[Contour, ...]:
    """Traced on scores, which stay smooth where probabilities jump from 0 to 1 within a cell."""
    from polylogit.results.boundary.lines import trace  # loads contourpy

    if len(model.classes) == 2:
        if threshold in (0, 1):
            return ()
        margin = scores[0] * model.class_signs[positive] - np.log(threshold / (1 - threshold))
        scores = np.stack([margin * (index == positive) for index in (0, 1)])
    steps = np.arange(len(x))
    return tuple(
        Contour(
            (model.classes[first], model.classes[second]),
            np.column_stack([np.interp(line[:, 0], steps, x), np.interp(line[:, 1], steps, y)]),
        )
        for first, second, line in trace(scores.T.reshape(len(y), len(x), -1))
    )


def _crossings(x: Floats, labels: Ints, predict: Callable[[Floats], Ints]) -> tuple[float, ...]:
    """One for each pair of neighbours whose labels differ, found by bisection."""
    changes = np.flatnonzero(np.diff(labels))
    low, high = x[changes], x[changes + 1]
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_before = predict(middle) == labels[changes]
        low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
    return tuple(high.tolist())


def points(
    model: FittedModel, boundary: Boundary, table: Table, y: Column | None = None, target: str | None = None
) -> Points:
    """The table's rows that fall within the boundary's axes, or a seeded sample of them."""
    labels = model.read_labels(table, y, target)
    numbers = dict(
        zip(
            (number.name for number in model.basis.rows.numbers),
            model.read(table, target).values.numbers,
            strict=True,
        )
    )
    coordinates = [numbers[name] for name in boundary.features]
    grids = [boundary.x] if boundary.y is None else [boundary.x, boundary.y]
    is_within = [
        (values >= grid[0]) & (values <= grid[-1]) for values, grid in zip(coordinates, grids, strict=True)
    ]
    rows, warnings = np.flatnonzero(np.all(is_within, axis=0)), []
    if hidden := len(table) - len(rows):
        message = (
            f"{hidden:,} of {len(table):,} rows are not drawn: they are missing or out of range on an axis."
        )
        warnings.append(Notice("points_hidden", message))
    if len(rows) > MAX_POINTS:
        warnings.append(Notice("points_sampled", f"A sample of the {len(rows):,} rows is drawn."))
        rows = rows[lowest(priorities(rows, 0), labels[rows] + 1, MAX_POINTS)]
    across, *up = (values[rows] for values in coordinates)
    return Points(across, up[0] if up else None, labels[rows], tuple(warnings))
