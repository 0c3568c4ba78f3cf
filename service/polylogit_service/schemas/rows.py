"""Rows in a JSON body, and the options that say how rows are read."""

from typing import Annotated, Any, TypeAlias

from pydantic import (
    Discriminator,
    Field,
    Tag,
)

from polylogit_service.schemas.base import Names, RequestSchema, Value

_FAST = Field(fail_fast=True)


def _row_form(rows: Any) -> str:
    return "<objects>" if isinstance(rows, list) and rows and isinstance(rows[0], dict) else "<lists>"


JsonCells: TypeAlias = Annotated[list[Value | None], _FAST]
JsonRows: TypeAlias = Annotated[
    Annotated[list[JsonCells], _FAST, Tag("<lists>")]
    | Annotated[list[Annotated[dict[str, Value | None], _FAST]], _FAST, Tag("<objects>")],
    Discriminator(_row_form),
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
