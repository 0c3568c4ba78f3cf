"""A number itself."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from polylogit.transforms.transform import Labelled, Transform


@dataclass(frozen=True, kw_only=True)
class Affine(Transform):
    kind: Literal["affine"] = "affine"

    def name(self, column: Labelled) -> str:
        return column.name

    def apply(self, x: Any, out: Any) -> Any:
        z = np.subtract(x, self.offset, out=out)
        z *= 1 / self.scale
        return z
