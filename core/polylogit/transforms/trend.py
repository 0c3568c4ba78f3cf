"""A number held within its training range, so that a later date does not make a trend run away."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from polylogit.transforms.transform import Labelled, Transform


@dataclass(frozen=True, kw_only=True)
class Trend(Transform):
    low: float
    high: float
    kind: Literal["trend"] = "trend"

    def name(self, column: Labelled) -> str:
        return column.name

    def apply(self, x: Any, out: Any) -> Any:
        return self._standardise(np.minimum(np.maximum(x, self.low, out=out), self.high, out=out))
