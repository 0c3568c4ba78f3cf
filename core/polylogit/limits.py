"""How large a model may be. Each bound is checked before the memory is spent."""

from dataclasses import dataclass

from polylogit.errors import LimitExceeded, quote


@dataclass(frozen=True)
class Limits:
    max_terms: int = 10_000
    max_degree: int = 30
    max_classes: int = 100
    max_coefficients: int = 100_000  # terms × classes
    max_cells: int = 2_000_000_000  # rows × terms, for tables held in memory

    def degree_refusal(self, degree: int | str) -> LimitExceeded | None:
        """The one limit that can be checked before any row is read."""
        if isinstance(degree, str) or degree <= self.max_degree:
            return None
        return LimitExceeded(
            "degree_too_high", f"Degree {quote(degree)} is past the limit of {self.max_degree}; lower it."
        )
