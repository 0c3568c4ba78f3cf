"""Rows in a JSON body, and the options that say how rows are read."""

import math
import struct
from functools import reduce
from operator import iadd
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import (
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from polylogit_service.schemas.base import Names, RequestSchema, Value

_FAST = Field(fail_fast=True)
_NUMBERS = TypeAdapter(Annotated[list[float], _FAST], config={"strict": True}).validator
_EXACT_INTEGERS = 2.0**53


def _numbers_first(rows: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A rectangle of numbers, by far the commonest case, is validated flat and packed into one array."""
    try:
        [width] = set(map(len, rows))
        numbers = _NUMBERS.validate_python(reduce(iadd, rows, []))
    except (TypeError, ValueError):
        return validate(rows)
    # Larger integers may be levels, which floats would merge.
    if not (width and math.hypot(*numbers) < _EXACT_INTEGERS):
        return validate(rows)
    # Packing is twice as fast as np.array.
    return np.ndarray((len(rows), width), buffer=struct.pack(f"{len(numbers)}d", *numbers))


def _row_form(rows: Any) -> str:
    return "<objects>" if isinstance(rows, list) and rows and isinstance(rows[0], dict) else "<lists>"


JsonCells: TypeAlias = Annotated[list[Value | None], _FAST]
JsonRows: TypeAlias = Annotated[
    Annotated[list[JsonCells], _FAST, Tag("<lists>")]
    | Annotated[list[Annotated[dict[str, Value | None], _FAST]], _FAST, Tag("<objects>")],
    Discriminator(_row_form),
    WrapValidator(_numbers_first),
]


class Rows(RequestSchema):
    X: JsonRows | None = Field(
        default=None, description="The rows, as lists or as objects. null is a missing value."
    )
    columns: Names | None = Field(
        default=None, description="Names for the cells of lists; else x0, x1, and so on."
    )
    header: bool | None = Field(
        default=None, description="Whether a CSV file's first line names its columns."
    )
    sheet: str | None = Field(
        default=None, description="A workbook's sheet, by name or number. Default: the first with a table."
    )


class LabelledRows(Rows):
    y: JsonCells | None = Field(
        default=None, description="One label for each row: integers, text or booleans."
    )
    target: str | None = Field(default=None, description="The column that holds the labels.")
