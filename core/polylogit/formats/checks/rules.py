"""What the groups of rules share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

Rules: TypeAlias = Iterator[tuple[object, str]]  # whether each holds, and what it says
LARGEST = 1e300


def are_distinct(values: Sequence[object]) -> bool:
    return len(set(values)) == len(values)


def are_shares(values: Iterable[float]) -> bool:
    return all(0 <= value <= 1 + 1e-9 for value in values)
