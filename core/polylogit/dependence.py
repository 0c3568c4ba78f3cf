"""How a model's scores depend on each column, as training found it. A model stores this instead of rows."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from polylogit.arrays import Floats

Part: TypeAlias = Literal["trend", "month", "weekday", "hour"]


@dataclass(frozen=True, eq=False)
class Curve:
    """One feature's partial dependence at the values or level codes `x`.

    `share` has the shape (points,), and `effect` and `std_error` (points, scores). A point beyond those of
    `x` is that of a missing number. `log_from` is the size from which a skewed column's axis is logarithmic.
    A date with cycles has a further curve for each `part`: its trend, and each cycle, whose `x` are slots.
    """

    feature: str
    importance: float | None
    x: Floats
    log_from: float | None
    share: Floats | None
    effect: Floats
    std_error: Floats | None
    part: Part | None = None

    def __post_init__(self) -> None:
        n_points = len(self.effect)
        if not (
            self.effect.ndim == 2
            and 0 < len(self.x) <= n_points <= len(self.x) + 1
            and (self.share is None or len(self.share) == n_points)
            and (self.std_error is None or self.std_error.shape == self.effect.shape)
        ):
            raise ValueError("the arrays of a curve differ in length")


@dataclass(frozen=True)
class Interaction:
    """`importance` is the mean size of what two columns add to the score beyond their own effects."""

    features: tuple[str, str]
    importance: float


@dataclass(frozen=True, eq=False)
class Dependence:
    """Both lists have the most important first."""

    curves: tuple[Curve, ...]
    interactions: tuple[Interaction, ...]
