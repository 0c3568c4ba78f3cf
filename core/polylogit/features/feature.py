"""What a model remembers about each column that it uses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class NumberFeature:
    """A missing value becomes `mean`. Where `missing_share` is above 0, an indicator marks it too."""

    name: str
    mean: float
    deviation: float
    low: float
    high: float
    median: float
    missing_share: float = 0.0
    type: Literal["number"] = "number"

    @property
    def span(self) -> float:
        return self.high - self.low or abs(self.high)

    def widened(self, share: float = 0.5) -> tuple[float, float]:
        """The training range and a share of it on each side. Past the default, a value is far outside."""
        return self.low - share * self.span, self.high + share * self.span


@dataclass(frozen=True)
class CategoryFeature:
    """`members` maps a cell's key (`cells.as_key`; "" for a missing cell) to its index in `levels`.

    Rare levels share one index. A key that is not a member is scored as the average level, by `shares`.
    With `has_reference`, the first level has no indicator of its own.
    """

    name: str
    levels: tuple[str, ...]
    shares: tuple[float, ...]
    members: Mapping[str, int]
    has_reference: bool
    commonest: str
    type: Literal["category", "boolean"] = "category"


Feature: TypeAlias = NumberFeature | CategoryFeature


@dataclass(frozen=True)
class Dropped:
    name: str
    reason: str


@dataclass(frozen=True)
class Layout:
    """The training table's columns in order, so that unnamed rows laid out the same way can be read."""

    columns: tuple[str, ...]
    named: bool
    target: str | None
