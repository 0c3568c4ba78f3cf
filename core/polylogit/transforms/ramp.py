"""A piece of a curve: 0 up to one value of a number, 1 from another on, and a straight line between."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from polylogit.transforms.transform import Labelled, Transform


@dataclass(frozen=True, kw_only=True)
class Ramp(Transform):
    """0 at `start` and 1 at `end`, so it falls if `end` is the lower. It is never shifted or scaled."""

    start: float
    end: float
    kind: Literal["ramp"] = "ramp"

    def name(self, column: Labelled) -> str:
        return f"ramp({column.name}, {_in_full(column, self.start)}, {_in_full(column, self.end)})"

    def apply(self, x: Any, out: Any) -> Any:
        share = np.subtract(x, self.start, out=out)
        share /= self.end - self.start
        return np.clip(share, 0.0, 1.0, out=out)


def _in_full(column: Labelled, knot: float) -> str:
    """Messages spell a number with six digits, which may not tell two knots apart."""
    spelt = column.spell(knot)
    return f"{knot:.15g}" if spelt == f"{knot:g}" else spelt
