"""How large a model may be. Each bound is checked before the memory is spent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    max_terms: int = 10_000
    max_degree: int = 30
    max_classes: int = 100
    max_coefficients: int = 100_000  # terms × classes
    max_cells: int = 2_000_000_000  # rows × terms, for tables held in memory
