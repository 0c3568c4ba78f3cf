"""What the kinds of column that are read as numbers share."""

from abc import abstractmethod
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from polylogit.arrays import Floats
from polylogit.errors import InvalidInput, Notice, quote
from polylogit.features.feature import Dropped, Feature, Role
from polylogit.options import Options
from polylogit.table.cells import Cell
from polylogit.table.columns import Column, Numbers, Table
from polylogit.table.faults import row_list
from polylogit.table.labelled import Examples
from polylogit.table.row_lists import NotPlain
from polylogit.transforms.affine import Affine
from polylogit.transforms.indicator import IsMissing
from polylogit.transforms.transform import Transform

_MAX_MAGNITUDE = 1e140  # squares of larger values, or of smaller differences than its inverse, leave float64
_MIN_MISSING_ROWS = 5


@dataclass(frozen=True, kw_only=True)
class NumericFeature(Feature):
    """A missing value becomes `mean`. Where being missing told of the class, an indicator marks it too."""

    mean: float
    deviation: float
    low: float
    high: float
    median: float
    marks_missing: bool

    @property
    def span(self) -> float:
        return self.high - self.low or abs(self.high)

    def widened(self, share: float = 0.5) -> tuple[float, float]:
        """The training range and a share of it on each side. Past the default, a value is far outside."""
        return self.low - share * self.span, self.high + share * self.span

    def read_plain(self, cells: list[Any], markers: Container[str]) -> Iterable[float | None]:
        """What `read` gives, where it is the same whatever other rows hold. Otherwise raises NotPlain.

        `markers` are the keys of missing cells. A kind may leave this short cut out.
        """
        raise NotPlain

    def check(self, values: Floats, column: Column, table: Table) -> Iterator[Notice]:
        low, high = self.widened()
        if np.count_nonzero((values >= low) & (values <= high)) == len(values):
            return
        yield from self._check_missing(np.isnan(values), table, "the training mean")
        if len(rows := np.flatnonzero((values < low) | (values > high))):
            yield Notice(
                "out_of_range",
                f"{quote(self.name)} is far outside the training data "
                f"({self.spell(self.low)} to {self.spell(self.high)}) in {row_list(table, rows)}, "
                f"such as {self.spell(values[rows[0]])}; the prediction is an extrapolation.",
            )

    def inputs(self, index: int) -> list[Transform]:
        inputs: list[Transform] = [Affine(feature=index, offset=self.mean, scale=self.deviation or 1.0)]
        if self.marks_missing and self.missing_share:
            inputs.append(IsMissing.standardised(self.missing_share, feature=index))
        return inputs

    def spell(self, value: float) -> str:
        return f"{value:g}"

    def describe(self) -> dict[str, Any]:
        return {"low": self.low, "median": self.median, "high": self.high}

    @property
    def typical(self) -> Cell | None:
        return self.median


@dataclass(frozen=True)
class NumberSummary:
    """Of the values that are present. `squares` is their weighted sum of squared deviations."""

    weight: float
    mean: float
    squares: float
    low: float
    high: float
    missing_weight: float
    missing_rows: Floats  # by class

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        return NumberSummary(
            weight,
            self.mean + gap * share,
            self.squares + other.squares + gap * gap * self.weight * share,
            min(self.low, other.low),
            max(self.high, other.high),
            self.missing_weight + other.missing_weight,
            self.missing_rows + other.missing_rows,
        )


@dataclass(frozen=True, kw_only=True)
class NumericRole(Role):
    @abstractmethod
    def build(self, **statistics: Any) -> NumericFeature:
        """The kind's own feature, given the fields of `NumericFeature`."""

    def summarise(self, typed: Numbers, examples: Examples, n_classes: int) -> NumberSummary:
        values = typed.values
        weights, missing_weight, missing_rows = examples.weights, 0.0, np.zeros(n_classes)
        if (is_missing := np.isnan(values)).any():
            missing_weight = float(weights[is_missing].sum())
            missing_rows += np.bincount(examples.labels[is_missing], None, n_classes)
            values, weights = values[~is_missing], weights[~is_missing]
        if not len(values):
            return NumberSummary(0.0, 0.0, 0.0, np.inf, -np.inf, missing_weight, missing_rows)
        weight, low, high = float(weights.sum()), float(values.min()), float(values.max())
        if max(-low, high) > _MAX_MAGNITUDE:
            return NumberSummary(weight, 0.0, 0.0, low, high, missing_weight, missing_rows)
        deviations = values - low  # summing from within the range keeps the digits of an off-centre column
        above_low = float(deviations @ weights) / weight
        deviations -= above_low
        deviations *= deviations
        squares = float(deviations @ weights)
        return NumberSummary(weight, low + above_low, squares, low, high, missing_weight, missing_rows)

    def feature(
        self, summary: NumberSummary, sampled: Numbers, class_rows: Floats, options: Options
    ) -> Feature | Dropped:
        low, high = summary.low, summary.high
        if summary.weight == 0:
            return Dropped(self.name, "empty")
        # A constant can stand in for the intercept.
        if _differ_by_rounding(low, high) and (options.fit_intercept or low == 0):
            return Dropped(self.name, "constant")
        if max(-low, high) > _MAX_MAGNITUDE or 0 < high - low < 1 / _MAX_MAGNITUDE:
            raise InvalidInput(
                "extreme_values",
                f"Column {quote(self.name)} runs from {low:g} to {high:g}, too extreme to compute with; "
                "correct or rescale it.",
            )
        total = summary.weight + summary.missing_weight
        present = np.sort(sampled.values[~np.isnan(sampled.values)])
        middle = len(present) // 2
        return self.build(
            name=self.name,
            missing_share=summary.missing_weight / total,
            mean=summary.mean,
            deviation=(summary.squares / total) ** 0.5,  # of the column once it is filled in
            low=low,
            high=high,
            median=float(present[middle] + present[~middle]) / 2 if len(present) else summary.mean,
            marks_missing=_tells_of_class(summary.missing_rows, class_rows),
        )


def _differ_by_rounding(low: float, high: float) -> bool:
    """Within a few units in the last place, of float32 if both are fractions that it holds."""
    if low.is_integer() and high.is_integer():
        return low == high
    size = max(-low, high)
    is_single = size < 2**16 and float(np.float32(low)) == low and float(np.float32(high)) == high
    return high - low <= size * (4 * 2.0**-23 if is_single else 32 * 2.0**-52)


def _tells_of_class(missing_rows: Floats, class_rows: Floats) -> bool:
    """Whether being missing depends on the class: chi-squared is two deviations above its mean."""
    if missing_rows.sum() < _MIN_MISSING_ROWS:
        return False
    share = missing_rows.sum() / class_rows.sum()
    statistic = ((missing_rows - share * class_rows) ** 2 / (share * (1 - share) * class_rows)).sum()
    dof = len(class_rows) - 1
    return bool(statistic > dof + 2 * (2 * dof) ** 0.5)
