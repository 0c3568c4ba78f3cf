"""What every transform has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Literal, Protocol


class Labelled(Protocol):
    """What a transform needs of a column to name itself."""

    @property
    def name(self) -> str: ...

    def spell(self, value: float) -> str: ...


class Multiplied(IntEnum):
    """When a polynomial takes a transform into its products. Its inputs come in this order."""

    ALWAYS = 0
    WITH_CATEGORY_PRODUCTS = 1
    NEVER = 2


@dataclass(frozen=True, kw_only=True)
class Transform(ABC):
    """One input of a basis: (what `name` says - offset) / scale. `feature` is its column's index.

    A subclass has a field `kind` that names it in a model's file, and otherwise only fields that hold one
    number: the basis applies many transforms at once by stacking each field into a column vector.
    """

    feature: int
    offset: float = 0.0
    scale: float = 1.0

    # What `apply` is given: numbers with the mean where missing, numbers with NaN there, or level codes.
    reads: ClassVar[Literal["filled", "numbers", "levels"]] = "filled"
    multiplied: ClassVar[Multiplied] = Multiplied.ALWAYS
    # Set where `offset` and `scale` cannot be multiplied out, so that coefficients stay in these units.
    units: ClassVar[Literal["bounded"] | None] = None

    @abstractmethod
    def name(self, column: Labelled) -> str: ...

    @abstractmethod
    def apply(self, x: Any, out: Any) -> Any:
        """Returns the values, written to `out`. For exports, x is an `Expression` and `out` is None."""

    @property
    def rarity(self) -> float:
        """The factor on its penalty with `shrink_rare_levels`."""
        return 1.0

    def _standardise(self, values: Any) -> Any:
        values -= self.offset
        values /= self.scale
        return values
