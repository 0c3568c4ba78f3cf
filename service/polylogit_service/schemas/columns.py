"""How training would use each column."""

from typing import Literal

from polylogit.errors import Notice, Place
from polylogit_service.schemas.base import Label, ReplySchema
from polylogit_service.schemas.options import TrainOptions
from polylogit_service.schemas.rows import LabelledRows


class ColumnsRequest(TrainOptions, LabelledRows):
    """The request that would train. It may leave out the labels."""


class ColumnFault(ReplySchema):
    code: str
    message: str
    places: list[Place]


class ColumnSummary(ReplySchema):
    name: str
    distinct: int
    missing: int
    use: Literal["feature", "target", "weight", "group", "dropped", "refused"]
    """Training would stop at a column that is refused."""
    type: Literal["number", "date", "boolean", "category"] | None
    """Of a feature."""
    reason: str | None
    """Why it is dropped."""
    problem: ColumnFault | None
    """Why it is refused, or a warning about it."""


class Columns(ReplySchema):
    n_rows: int
    classes: list[Label] | None
    """null without labels that training would take."""
    columns: list[ColumnSummary]
    warnings: list[Notice]
