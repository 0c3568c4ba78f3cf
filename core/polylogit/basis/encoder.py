"""From the values of features to the inputs of a basis, with one numpy step for many transforms."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from polylogit.arrays import Floats, Ints
from polylogit.features.category import CategoryFeature
from polylogit.features.feature import Feature
from polylogit.features.numeric import NumericFeature
from polylogit.table.values import Values
from polylogit.transforms.transform import Transform


@dataclass(frozen=True, eq=False)
class FeatureRows:
    """The features by the array of `Values` that holds them."""

    features: Sequence[Feature]

    @cached_property
    def numbers(self) -> list[NumericFeature]:
        return [feature for feature in self.features if isinstance(feature, NumericFeature)]

    @cached_property
    def categories(self) -> list[CategoryFeature]:
        return [feature for feature in self.features if isinstance(feature, CategoryFeature)]

    @cached_property
    def places(self) -> Ints:
        """Each feature's row in its array."""
        is_number = np.array([isinstance(feature, NumericFeature) for feature in self.features])
        return np.where(is_number, is_number.cumsum(), (~is_number).cumsum()) - 1

    @cached_property
    def means(self) -> Floats:
        return np.array([number.mean for number in self.numbers])[:, None]

    def filled(self, numbers: Any) -> Any:
        return np.where(np.isnan(numbers), self.means, numbers)


@dataclass(frozen=True, eq=False)
class _Run:
    """Consecutive transforms of one kind, as a single one whose fields are column vectors."""

    stacked: Transform
    sources: slice | Ints
    targets: slice


class Encoder:
    def __init__(self, rows: FeatureRows, inputs: Sequence[Transform]) -> None:
        self._rows = rows
        self._runs: list[_Run] = []
        start = 0
        for _, group in groupby(inputs, type):
            alike = list(group)
            sources = _as_slice(rows.places[[each.feature for each in alike]])
            self._runs.append(_Run(_stack(alike), sources, slice(start, start := start + len(alike))))

    def encode(self, values: Values, out: Floats) -> Floats:
        """Fills `out`, of shape (inputs, rows)."""
        filled = values.numbers if values.complete else self._rows.filled(values.numbers)
        sources = {"filled": filled, "numbers": values.numbers, "levels": values.levels}
        for run in self._runs:
            run.stacked.apply(sources[run.stacked.reads][run.sources], out[run.targets])
        return out

    def expression(self, **sources: Any) -> Any:
        """What `encode` gives, from expressions for what transforms read."""
        return np.concatenate(
            [run.stacked.apply(sources[run.stacked.reads][run.sources], None) for run in self._runs]
        )


def _stack(alike: Sequence[Transform]) -> Transform:
    names = [field.name for field in fields(alike[0]) if field.name != "kind"]
    vectors: dict[str, Any] = {
        name: np.array([getattr(each, name) for each in alike])[:, None] for name in names
    }
    return type(alike[0])(**vectors)


def _as_slice(places: Ints) -> slice | Ints:
    """A slice where one will do, since it copies nothing."""
    return slice(int(places[0]), int(places[-1]) + 1) if (places[1:] - places[:-1] == 1).all() else places
