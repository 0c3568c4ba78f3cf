"""From the values of features to the inputs of the polynomial: imputed, indicated and standardised."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from polylogit.arrays import Floats, Ints, Mask
from polylogit.basis.polynomial import Polynomial
from polylogit.features.feature import CategoryFeature, Feature, NumberFeature
from polylogit.options import Scaling

AVERAGE_LEVEL = -1
SQUASH_LIMIT = 2.0  # bounded scaling maps z to 2·tanh(z/2), which is nearly z within one deviation


@dataclass(eq=False, slots=True)  # not frozen, which would slow every one-row prediction
class Values:
    """Rows read by a model's schema, one feature a row of each array.

    `numbers` is NaN where missing, which `complete` rules out. `levels` holds indexes or AVERAGE_LEVEL.
    """

    numbers: Floats
    levels: Ints
    complete: bool

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def take(self, rows: slice | Ints | Mask) -> "Values":
        levels = self.levels[:, rows] if len(self.levels) else self.levels
        return Values(self.numbers[:, rows], levels, self.complete)


@dataclass(frozen=True)
class Input:
    """One variable of the polynomial: a number, or the 0/1 indicator of a level or of a missing number."""

    name: str
    kind: Literal["number", "level", "missing"]
    feature: int
    mean: float
    deviation: float


@dataclass(frozen=True)
class Encoder:
    """Inputs come in the order numbers, levels, missing-value indicators. Each is (raw - offset) / scale."""

    features: Sequence[Feature]
    scaling: Scaling
    centred: bool

    @cached_property
    def numbers(self) -> list[NumberFeature]:
        return [feature for feature in self.features if isinstance(feature, NumberFeature)]

    @cached_property
    def categories(self) -> list[CategoryFeature]:
        return [feature for feature in self.features if isinstance(feature, CategoryFeature)]

    @property
    def standardises(self) -> bool:
        return self.scaling in ("standard", "bounded")

    @cached_property
    def inputs(self) -> list[Input]:
        numbers, levels, missing = [], [], []
        for index, feature in enumerate(self.features):
            if isinstance(feature, NumberFeature):
                numbers.append(Input(feature.name, "number", index, feature.mean, feature.deviation))
                if feature.missing_share:
                    missing.append(
                        _indicator(f"{feature.name}=(missing)", "missing", index, feature.missing_share)
                    )
            else:
                indicated = list(zip(feature.levels, feature.shares, strict=True))[feature.has_reference :]
                levels += [
                    _indicator(f"{feature.name}={name}", "level", index, share) for name, share in indicated
                ]
        return numbers + levels + missing

    @cached_property
    def offset(self) -> Floats:
        return np.array([input.mean if self.standardises and self.centred else 0.0 for input in self.inputs])

    @cached_property
    def scale(self) -> Floats:
        return np.array([(input.deviation or 1.0) if self.standardises else 1.0 for input in self.inputs])

    def polynomial(self, degree: int, category_products: bool) -> Polynomial:
        partners = list(range(len(self.numbers)))
        if category_products:
            for category in self.categories:
                n_indicators = len(category.levels) - category.has_reference
                partners += [len(partners) + n_indicators] * n_indicators
        return Polynomial(len(self.inputs), tuple(partners), degree)

    def terms(self, values: Values, polynomial: Polynomial, count: int) -> Floats:
        """The first `count` terms of the polynomial, unscaled, of shape (count, rows)."""
        return polynomial.expand(self.encode(values, np.empty((count, len(values)))))

    def encode(self, values: Values, terms: Floats) -> Floats:
        """Writes the inputs into the first rows of `terms`."""
        means, offset, factor = self._number_columns
        start = len(means)
        numbers = (
            values.numbers if values.complete else np.where(np.isnan(values.numbers), means, values.numbers)
        )
        encoded = np.subtract(numbers, offset, out=terms[:start])
        encoded *= factor
        if self.scaling == "bounded":
            np.tanh(encoded, out=encoded)
            encoded *= SQUASH_LIMIT
        for index, table in enumerate(self.level_tables):
            np.take(table, values.levels[index], axis=1, out=terms[start : start + len(table)], mode="wrap")
            start += len(table)
        for index in self.indicated_numbers:
            terms[start] = (np.isnan(values.numbers[index]) - self.offset[start]) / self.scale[start]
            start += 1
        return terms

    @cached_property
    def indicated_numbers(self) -> list[int]:
        """Which of `numbers` have a missing-value indicator."""
        return [index for index, number in enumerate(self.numbers) if number.missing_share]

    @cached_property
    def level_tables(self) -> list[Floats]:
        """For each category, its inputs (rows) at each level (columns), with the average level last."""
        tables, start = [], len(self.numbers)
        for category in self.categories:
            raw = np.column_stack([np.eye(len(category.levels)), category.shares])[category.has_reference :]
            rows = slice(start, start + len(raw))
            tables.append((raw - self.offset[rows, None]) / self.scale[rows, None])
            start = rows.stop
        return tables

    @cached_property
    def _number_columns(self) -> tuple[Floats, Floats, Floats]:
        count = len(self.numbers)
        means = np.array([number.mean for number in self.numbers])
        scale = self.scale[:count] * (SQUASH_LIMIT if self.scaling == "bounded" else 1.0)
        return means[:, None], self.offset[:count, None], 1 / scale[:, None]


def _indicator(name: str, kind: Literal["level", "missing"], feature: int, share: float) -> Input:
    return Input(name, kind, feature, share, max(share * (1 - share), 0.0) ** 0.5)
