"""Rows in a JSON body, and the options that say how rows are read."""

from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import (
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from polylogit.errors import Notice
from polylogit_service.schemas.base import Names, Reply, Request, Value

_FAST = Field(fail_fast=True)
_NUMBERS = TypeAdapter(Annotated[list[Annotated[list[float], _FAST]], _FAST], config={"strict": True})
_EXACT_INTEGERS = 2**53


def _numbers_first(rows: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A rectangle of numbers, by far the commonest case, goes straight into one array."""
    with suppress(ValidationError):
        numbers = _NUMBERS.validator.validate_python(rows)
        if len(set(map(len, numbers))) == 1 and numbers[0]:
            array = np.fromiter(chain.from_iterable(numbers), np.float64, len(numbers) * len(numbers[0]))
            if np.abs(array).max() < _EXACT_INTEGERS:  # larger integers may be levels that floats would merge
                return array.reshape(len(numbers), -1)
    return validate(rows)


def _row_form(rows: Any) -> str:
    return "<objects>" if isinstance(rows, list) and rows and isinstance(rows[0], dict) else "<lists>"


Cells: TypeAlias = Annotated[list[Value | None], _FAST]
Matrix: TypeAlias = Annotated[
    Annotated[list[Cells], _FAST, Tag("<lists>")]
    | Annotated[list[Annotated[dict[str, Value | None], _FAST]], _FAST, Tag("<objects>")],
    Discriminator(_row_form),
    WrapValidator(_numbers_first),
]


class Rows(Request):
    X: Matrix | None = Field(
        default=None, description="The rows, as lists or as objects. null is a missing value."
    )
    columns: Names | None = Field(
        default=None, description="Names for the cells of lists; else x0, x1, and so on."
    )
    header: bool | None = Field(
        default=None, description="Whether a CSV file's first line names its columns."
    )


class LabelledRows(Rows):
    y: Cells | None = Field(default=None, description="One label for each row: integers, text or booleans.")
    target: str | None = Field(default=None, description="The column that holds the labels.")


class ColumnSummary(Reply):
    name: str
    distinct: int
    missing: int


class Columns(Reply):
    n_rows: int
    columns: list[ColumnSummary]
    warnings: list[Notice]
