"""How large a file may turn out to be. Readers ask as soon as they know more."""

from collections.abc import Callable
from dataclasses import dataclass

from polylogit.errors import InvalidInput, LimitExceeded

MAX_COLUMNS = 20_000

_CELL_BYTES = 8
_LEAST_CELLS = 12  # what a row costs to train on or to score, however narrow it is


@dataclass(frozen=True)
class Allowance:
    max_bytes: int = 2**31
    check_rows: Callable[[int], None] | None = None

    def check_table(self, n_rows: int, width: int, other_bytes: int = 0) -> None:
        check_width(width)
        if self.check_rows:
            self.check_rows(n_rows)
        self.check_bytes(n_rows * max(width, _LEAST_CELLS) * _CELL_BYTES + other_bytes)

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise LimitExceeded(
                "file_too_large",
                f"The file unpacks to at least {size:,} bytes and the limit is {self.max_bytes:,}; "
                "send fewer rows or columns, or raise max_unpacked_bytes.",
            )


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise LimitExceeded(
            "too_many_columns", f"The file has {width:,} columns; send at most {MAX_COLUMNS:,}."
        )


def no_rows() -> InvalidInput:
    return InvalidInput("no_rows", "The file has no data rows; send at least one.")
