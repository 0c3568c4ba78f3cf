"""What training found out about a model, as plain values."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from polylogit.table.cells import Cell

Count: TypeAlias = int | float  # whole unless the weights are not


@dataclass(frozen=True)
class ClassMetrics:
    label: Cell
    precision: float | None
    recall: float | None
    support: Count


@dataclass(frozen=True)
class ThresholdOutcome:
    threshold: float
    confusion_matrix: tuple[tuple[Count, ...], ...]


@dataclass(frozen=True)
class CalibrationBin:
    """Rows with like probabilities: the mean of those, and how often the class in fact occurred."""

    predicted: float
    observed: float
    n_rows: Count


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """`confusion_matrix[actual][predicted]` follows the order of the classes. Undefined figures are None.

    `method` says how the rows were held out. `thresholds` is for two classes, on rows that were not fitted.
    """

    n_rows: int
    accuracy: float
    log_loss: float
    brier: float | None = None
    auc: float | None
    average_precision: float | None = None
    per_class: tuple[ClassMetrics, ...]
    confusion_matrix: tuple[tuple[Count, ...], ...]
    calibration: tuple[CalibrationBin, ...] = ()
    thresholds: tuple[ThresholdOutcome, ...] = ()
    method: str | None = None


@dataclass(frozen=True, kw_only=True)
class Validation(Metrics):
    """Metrics of rows that were predicted without being fitted. `std_error` is that of `log_loss`."""

    std_error: float | None
    used_for_selection: bool


@dataclass(frozen=True)
class Scores:
    """`baseline` always predicts the class shares."""

    train: Metrics
    validation: Validation | None
    test: Metrics | None
    baseline: Metrics


@dataclass(frozen=True)
class Candidate:
    """A model that the search tried, with its out-of-sample log loss. C is None where there is none."""

    degree: int
    C: float | None
    scaling: str
    degree_penalty: float
    interaction_penalty: float
    category_products: bool
    n_terms: int
    log_loss: float
    std_error: float | None
    chosen: bool
    basis: Literal["polynomial", "piecewise"] = "polynomial"


@dataclass(frozen=True)
class Importance:
    """A column's share of the mean absolute contribution to the score. The shares add up to 1."""

    name: str
    importance: float


@dataclass(frozen=True)
class Report:
    metrics: Scores
    candidates: tuple[Candidate, ...]
    importance: tuple[Importance, ...]  # largest first
    std_errors: tuple[tuple[float, ...], ...] | None = None  # of the coefficients, a row for each class
    why_no_std_errors: str | None = None


@dataclass(frozen=True)
class DataOrigin:
    """The file that a model was trained on."""

    name: str | None
    sha256: str | None


@dataclass(frozen=True)
class FeatureDrift:
    """`psi` is the population stability index. The shares are of the rows that were sent."""

    feature: str
    psi: float
    missing_share: float
    unseen_share: float
    drifted: bool


@dataclass(frozen=True)
class ScoreDrift:
    psi: float
    drifted: bool
