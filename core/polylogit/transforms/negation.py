"""Inputs that are 1 where an indicator is 0. They are never shifted or scaled."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from polylogit.table.values import AVERAGE_LEVEL
from polylogit.transforms.indicator import Indicator
from polylogit.transforms.transform import Labelled


@dataclass(frozen=True, kw_only=True)
class IsNotLevel(Indicator):
    level: int
    kind: Literal["not_level"] = "not_level"

    reads = "levels"

    def name(self, column: Labelled) -> str:
        return f"{column.name}!={column.spell(self.level)}"

    def apply(self, x: Any, out: Any) -> Any:
        marked = np.multiply(x == AVERAGE_LEVEL, self.share - 1, out=out)
        marked += 1.0
        marked -= x == self.level
        return marked


@dataclass(frozen=True, kw_only=True)
class IsPresent(Indicator):
    kind: Literal["present"] = "present"

    reads = "numbers"

    def name(self, column: Labelled) -> str:
        return f"{column.name}!=(missing)"

    def apply(self, x: Any, out: Any) -> Any:
        return np.subtract(1.0, np.isnan(x), out=out)
