"""A slice through a model's features: one or two numbers vary over a grid, and the rest are held still."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from polylogit.arrays import Floats, chunks
from polylogit.errors import InvalidInput, Notice, listing, quote, without_effect
from polylogit.features.feature import Feature
from polylogit.features.number import NumberFeature
from polylogit.fitted import FittedModel
from polylogit.table.cells import Cell, as_number
from polylogit.table.columns import Table
from polylogit.table.conversion import as_column
from polylogit.table.values import Values

_PADDING = 0.08  # of the training range, on each side
# Limits on an axis, within which float64 still tells neighbouring grid points apart and can subtract them.
_LARGEST, _NARROWEST, _FINEST_SHARE = 1e280, 1e-280, 1e-12


@dataclass(frozen=True, eq=False)
class Slice:
    model: FittedModel
    axes: Sequence[NumberFeature]
    fixed: Mapping[str, Cell | None]
    held: Values  # one row

    @classmethod
    def of(
        cls, model: FittedModel, features: Sequence[str] | None, fixed: Mapping[str, Cell | None]
    ) -> "Slice":
        axes = _default_axes(model) if features is None else _named_axes(model, features)
        row = {feature.name: feature.typical for feature in model.features}
        given = _find(model, list(fixed), "fixed")
        for feature, value in zip(given, fixed.values(), strict=True):
            if feature in axes:
                raise without_effect(f"{quote(feature.name)} in fixed", "on a feature that is an axis")
            row[feature.name] = _checked(feature, value)
        held = model.read(Table([as_column([value]) for value in row.values()], list(row), range(1))).values
        for feature in axes:
            del row[feature.name]
        return cls(model, axes, row, held)

    @property
    def places(self) -> list[int]:
        """Where the axes are among the model's numbers."""
        return [self.model.basis.rows.numbers.index(feature) for feature in self.axes]

    def grid(self, axis: Sequence[float] | None, resolution: int) -> list[Floats]:
        """The grid's values along each axis."""
        if resolution < 2:
            raise InvalidInput("invalid_option", f"resolution must be at least 2, not {resolution}.")
        ranges = map(_padded, self.axes) if axis is None else _checked_ranges(axis, len(self.axes))
        return [np.linspace(low, high, resolution) for low, high in ranges]

    def scores(self, coordinates: Sequence[Floats]) -> Floats:
        """The model's scores, of shape (scores, points), given each point's value on each axis."""
        model, held, places, n_points = self.model, self.held, self.places, len(coordinates[0])
        low, high = model.basis.reach
        scores = np.empty((len(model.theta), n_points))
        for rows in chunks(n_points, model.scorer.width):
            block = held.take(np.zeros(rows.stop - rows.start, dtype=np.intp))
            for place, values in zip(places, coordinates, strict=True):
                block.numbers[place] = values[rows].clip(low[place], high[place])
            scores[:, rows] = model.scorer.scores(block)
        return scores

    def warnings(self, grid: Sequence[Floats]) -> Iterator[Notice]:
        rows = self.model.basis.rows
        shown = list(self.held.numbers)
        for place, values in zip(self.places, grid, strict=True):
            shown[place] = values
        far = [
            number.name
            for number, values in zip(rows.numbers, shown, strict=True)
            if ((values < number.widened()[0]) | (values > number.widened()[1])).any()
        ]
        if far:
            message = (
                f"The boundary takes {listing(far)} far outside the training data, where it extrapolates."
            )
            yield Notice("out_of_range", message)
        for category, level in zip(rows.categories, self.held.levels[:, 0], strict=True):
            if level == category.fallback and (value := self.fixed[category.name]) is not None:
                yield Notice(
                    "unseen_level",
                    f"{quote(category.name)} is held at {quote(value)}, a value rare or not seen in "
                    f"training; it is scored as {category.spell(level)}.",
                )


def numeric_features(model: FittedModel) -> list[NumberFeature]:
    """The features that can be an axis. A date is held still, as a category is."""
    return [feature for feature in model.features if isinstance(feature, NumberFeature)]


def _default_axes(model: FittedModel) -> list[NumberFeature]:
    """The two numbers that matter most, in the order of the model's features."""
    numbers = numeric_features(model)
    if not numbers:
        raise InvalidInput(
            "no_numeric_feature",
            "A boundary is drawn along numbers, and this model has only categories or dates.",
        )
    importance = {entry.name: entry.importance for entry in model.report.importance} if model.report else {}
    leading = sorted(numbers, key=lambda number: -importance.get(number.name, 0))[:2]
    return [number for number in numbers if number in leading]


def _named_axes(model: FittedModel, names: Sequence[str]) -> list[NumberFeature]:
    if len(names) not in (1, 2):
        raise InvalidInput(
            "invalid_option", f"features has {len(names)} names; give two, or one for a curve."
        )
    axes = []
    for feature in _find(model, names, "features"):
        if not isinstance(feature, NumberFeature):
            raise InvalidInput(
                "invalid_option",
                f"{quote(feature.name)} is not a number, so cannot be an axis; hold it in fixed.",
            )
        axes.append(feature)
    return axes


def _find(model: FittedModel, names: Sequence[str], option: str) -> list[Feature]:
    """Names match as a table's columns do."""
    schema = Table([], [feature.name for feature in model.features], range(0))
    indexes = schema.find(names, f"named in {option}")
    if len(set(indexes)) < len(indexes):
        raise InvalidInput("invalid_option", f"{option} names a feature twice; name each once.")
    return [model.features[index] for index in indexes]


def _checked(feature: Feature, value: Cell | None) -> Cell | None:
    if value is None or not isinstance(feature, NumberFeature):
        return value
    if (number := as_number(value)) is None or not np.isfinite(number):
        raise InvalidInput(
            "invalid_option",
            f"fixed holds {quote(feature.name)} at {quote(value)}; give a finite number or null.",
        )
    return number


def _padded(feature: NumberFeature) -> tuple[float, float]:
    padding = max(_PADDING * feature.span, _FINEST_SHARE * abs(feature.high))
    return feature.low - padding, feature.high + padding


def _checked_ranges(axis: Sequence[float], n_axes: int) -> list[tuple[float, float]]:
    if len(axis) != 2 * n_axes:
        expected = "xmin, xmax, ymin, ymax" if n_axes == 2 else "xmin, xmax for a curve over one feature"
        raise InvalidInput("invalid_axis", f"axis has {len(axis)} numbers; give {expected}.")
    ranges = list(zip(axis[::2], axis[1::2], strict=True))
    for low, high in ranges:
        if not -_LARGEST <= low < high <= _LARGEST:
            remedy = f"put the minimum below the maximum, both within ±{_LARGEST:g}"
        elif high - low < max(_NARROWEST, _FINEST_SHARE * abs(high)):
            remedy = "widen it, since that is too narrow to divide into a grid"
        else:
            continue
        raise InvalidInput("invalid_axis", f"axis runs from {low} to {high}; {remedy}.")
    return ranges
