"""A standardised number z as 2·tanh(z/2): nearly z within one deviation, and never past ±2."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from polylogit.transforms.transform import Labelled, Transform

_LIMIT = 2.0


@dataclass(frozen=True, kw_only=True)
class Squash(Transform):
    kind: Literal["squash"] = "squash"

    units = "bounded"

    def name(self, column: Labelled) -> str:
        return column.name

    def apply(self, x: Any, out: Any) -> Any:
        z = np.subtract(x, self.offset, out=out)
        z *= 1 / (self.scale * _LIMIT)
        z = np.tanh(z, out=out)
        z *= _LIMIT
        return z
