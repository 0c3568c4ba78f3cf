"""Where a model changes its mind: its predictions over one or two numeric features, the rest held still."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polylogit.arrays import Floats, Ints
from polylogit.cells import Cell
from polylogit.errors import Notice
from polylogit.features import NumberFeature
from polylogit.model import Model
from polylogit.table import Column, Table

DEFAULT_RESOLUTION = 200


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


@dataclass(frozen=True, eq=False)
class Points:
    """Rows to draw on a boundary. `labels` holds class indexes, and -1 for a row with no label."""

    x: Floats
    y: Floats | None
    labels: Ints
    warnings: tuple[Notice, ...]


def numeric_features(model: Model) -> list[NumberFeature]:
    raise NotImplementedError


def boundary(
    model: Model,
    *,
    features: Sequence[str] | None = None,
    axis: Sequence[float] | None = None,
    resolution: int = DEFAULT_RESOLUTION,
    fixed: Mapping[str, Cell | None] | None = None,
    threshold: float | None = None,
    positive_class: Cell | None = None,
) -> Boundary:
    raise NotImplementedError


def points(
    model: Model, boundary: Boundary, table: Table, y: Column | None = None, target: str | None = None
) -> Points:
    raise NotImplementedError
