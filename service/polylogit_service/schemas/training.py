"""Training: at once, as a job, or as a preview. The core checks the options' ranges."""

from typing import Annotated, Literal

from pydantic import Field

from polylogit.options import Penalty, Scaling, Solver
from polylogit_service.schemas.base import Finite, Names, ReplySchema, Weights, expecting
from polylogit_service.schemas.boundary import Boundary, Points, Slice
from polylogit_service.schemas.models import Coefficients, Report
from polylogit_service.schemas.prediction import Decision
from polylogit_service.schemas.problem_details import Failure
from polylogit_service.schemas.rows import LabelledRows

Degree = Annotated[int | Literal["auto"], expecting("a whole number or auto")]
Strength = Annotated[Finite | Literal["auto"], expecting("a number or auto")]
Factors = Annotated[dict[str, Finite], Field(fail_fast=True)]
ClassWeight = Annotated[
    Literal["balanced"] | Factors,
    expecting("balanced or a map from classes to numbers"),
]


class TrainOptions(Decision):
    """An option that is left out takes its default or, while `degree` is auto, is open to the search."""

    degree: Degree | None = Field(
        default=None, description="The highest total degree of a term. Default: auto."
    )
    C: Strength | None = Field(default=None, description="Inverse penalty strength. Default: auto.")
    penalty: Penalty | None = Field(default=None, description="Default: l2.")
    scaling: Scaling | None = Field(
        default=None, description="How inputs and terms are scaled. Default: standard."
    )
    degree_penalty: Finite | None = Field(
        default=None, description="The penalty's growth per degree. Default: 1."
    )
    interaction_penalty: Finite | None = Field(
        default=None, description="The penalty's factor on products of different columns. Default: 1."
    )
    column_penalties: Factors | None = Field(
        default=None, description="The penalty's factor for each time that a column is in a term. Default: 1."
    )
    category_products: bool | None = Field(
        default=None, description="Let categories enter products. Default: false."
    )
    shrink_rare_levels: bool | None = Field(
        default=None, description="Penalise rare levels more. Default: true while degree is auto."
    )
    solver: Solver | None = Field(default=None, description="Default: auto.")
    learning_rate: Finite | None = Field(default=None, description="The step of gradient_descent.")
    max_iter: int | None = Field(default=None, description="Default: 1000.")
    tol: Finite | None = Field(
        default=None, description="Stop when no gradient entry exceeds this. Default: 1e-8."
    )
    fit_intercept: bool | None = Field(default=None, description="Default: true.")
    class_weight: ClassWeight | None = Field(default=None, description="Weighs the fit, but not the metrics.")
    sample_weight: Weights | None = Field(
        default=None, description="A weight for each row, or a column of them."
    )
    test_size: Finite | None = Field(default=None, description="The share of rows to hold back and score.")
    seed: int | None = Field(default=None, description="Seeds every sample and split. Default: 0.")
    features: Names | None = Field(default=None, description="Use these columns and no others.")
    exclude: Names | None = Field(default=None, description="Never use these columns.")
    categorical: Names | None = Field(default=None, description="Treat these columns as categories.")
    na_values: Names | None = Field(
        default=None, description="Cells that count as missing. Default: NA, N/A and ?."
    )


class TrainRequest(TrainOptions, LabelledRows):
    dataset: str | None = Field(
        default=None, description="A file or folder in the server's data root, as the rows."
    )


class PreviewRequest(TrainRequest):
    boundary: Slice | None = Field(default=None, description="The settings of /boundary.")


class Preview(Report):
    coefficients: Coefficients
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
