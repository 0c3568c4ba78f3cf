"""Inputs that are 1 where a date, in days since 1970, falls in some month, weekday or hour."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from polylogit.transforms.indicator import Indicator
from polylogit.transforms.transform import Labelled, Multiplied

Cycle: TypeAlias = Literal["month", "weekday", "hour"]

_LEAP_CYCLE = 1461  # days
_MARCH_1968 = -671  # the first day of a leap cycle, whose last is the 29th of February
_ROUNDING = 1e-8  # a whole hour is no exact fraction of a day


@dataclass(frozen=True, kw_only=True)
class InCycle(Indicator):
    """A missing date has `share` of every slot."""

    slot: int

    cycle: ClassVar[Cycle]
    slots: ClassVar[tuple[str, ...]]
    period: ClassVar[float]  # days
    reads = "numbers"
    multiplied = Multiplied.NEVER

    @staticmethod
    @abstractmethod
    def slot_of(days: Any) -> Any:
        """The index in `slots` of each date."""

    def name(self, column: Labelled) -> str:
        return f"{self.cycle}({column.name})={self.slots[self.slot]}"

    def apply(self, x: Any, out: Any) -> Any:
        marked = np.where(np.isnan(x), self.share, self.slot_of(x) == self.slot)
        return self._standardise(np.multiply(marked, 1.0, out=out))


@dataclass(frozen=True, kw_only=True)
class InMonth(InCycle):
    kind: Literal["month"] = "month"

    cycle = "month"
    slots = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
    period = 365.25

    @staticmethod
    def slot_of(days: Any) -> Any:
        """From March on, any five months have 153 days. Exact from March 1900 to February 2100."""
        in_cycle = _remainder(np.floor(days) - _MARCH_1968, _LEAP_CYCLE)
        in_year = in_cycle - 365 * np.minimum(np.floor(in_cycle / 365), 3)
        return _remainder(np.floor((5 * in_year + 2) / 153) + 2, 12)


@dataclass(frozen=True, kw_only=True)
class OnWeekday(InCycle):
    kind: Literal["weekday"] = "weekday"

    cycle = "weekday"
    slots = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    period = 7

    @staticmethod
    def slot_of(days: Any) -> Any:
        return _remainder(np.floor(days) + 3, 7)  # 1970 began on a Thursday


@dataclass(frozen=True, kw_only=True)
class InHour(InCycle):
    kind: Literal["hour"] = "hour"

    cycle = "hour"
    slots = tuple(map(str, range(24)))
    period = 1

    @staticmethod
    def slot_of(days: Any) -> Any:
        return _remainder(np.floor(days * 24 + _ROUNDING), 24)


CYCLES: dict[Cycle, type[InCycle]] = {kind.cycle: kind for kind in (InMonth, OnWeekday, InHour)}


def _remainder(x: Any, divisor: int) -> Any:
    """Never negative, which the SQL dialects' own operators do not promise."""
    return x - divisor * np.floor(x / divisor)
