"""Inputs that are 1 or 0: whether a row has some level of a category, or lacks a number."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from polylogit.table.values import AVERAGE_LEVEL
from polylogit.transforms.transform import Labelled, Multiplied, Transform


@dataclass(frozen=True, kw_only=True)
class Indicator(Transform):
    """`share` is that of the training rows in which it is 1."""

    share: float

    @classmethod
    def standardised(cls, share: float, **fields: Any) -> Self:
        return cls(share=share, offset=share, scale=max(share * (1 - share), 0.0) ** 0.5 or 1.0, **fields)

    @property
    def rarity(self) -> float:
        """Standardising stretches a rare indicator, and so weakens its penalty. This undoes that."""
        return 0.25 / max(self.share * (1 - self.share), 1e-30)


@dataclass(frozen=True, kw_only=True)
class IsLevel(Indicator):
    """A row that is scored as the average level has `share` of every level."""

    level: int
    kind: Literal["level"] = "level"

    reads = "levels"
    multiplied = Multiplied.WITH_CATEGORY_PRODUCTS

    def name(self, column: Labelled) -> str:
        return f"{column.name}={column.spell(self.level)}"

    def apply(self, x: Any, out: Any) -> Any:
        marked = np.multiply(x == AVERAGE_LEVEL, self.share, out=out)
        marked += x == self.level
        return self._standardise(marked)


@dataclass(frozen=True, kw_only=True)
class IsMissing(Indicator):
    kind: Literal["missing"] = "missing"

    reads = "numbers"
    multiplied = Multiplied.NEVER

    def name(self, column: Labelled) -> str:
        return f"{column.name}=(missing)"

    def apply(self, x: Any, out: Any) -> Any:
        return self._standardise(np.multiply(np.isnan(x), 1.0, out=out))
