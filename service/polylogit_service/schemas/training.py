"""Training: at once, as a job, or as a preview."""

from typing import Literal

from pydantic import Field

from polylogit_service.schemas.base import ReplySchema
from polylogit_service.schemas.boundary import Boundary, Points, Slice
from polylogit_service.schemas.effects import Effects
from polylogit_service.schemas.models import Coefficients, Report
from polylogit_service.schemas.options import TrainOptions
from polylogit_service.schemas.problem_details import Failure
from polylogit_service.schemas.rows import LabelledRows


class TrainRequest(TrainOptions, LabelledRows):
    dataset: str | None = Field(
        default=None, description="A file or folder in the server's data root, as the rows."
    )


class PreviewRequest(TrainRequest):
    boundary: Slice | None = Field(default=None, description="The settings of /boundary.")


class Preview(Report):
    coefficients: Coefficients
    effects: Effects
    boundary: Boundary | None
    """null if the model has no numeric feature."""
    points: Points | None
    """A sample of the training rows."""


class Job(ReplySchema):
    job_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    stage: str | None
    progress: float
    """From 0 to 1."""
    model_id: str | None
    error: Failure | None
