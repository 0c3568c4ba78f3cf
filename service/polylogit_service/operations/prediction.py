"""Predicting, scoring and explaining rows with a trained model."""

from polylogit.arrays import Floats
from polylogit.errors import Notice
from polylogit.model import Model
from polylogit.results import explanation, metrics
from polylogit.table.columns import Table
from polylogit_service.operations import tables
from polylogit_service.operations.replies import Reply, check_size, plain
from polylogit_service.operations.submission import SentRows
from polylogit_service.schemas.prediction import PredictRequest, RowsRequest, ScoreRequest
from polylogit_service.settings import Settings

_QUICK_PRODUCTS = 4_000_000


def is_quick(model: Model, n_rows: int) -> bool:
    """Whether predicting takes a few milliseconds at most, about what handing it to a process would."""
    return n_rows * model.theta.size <= _QUICK_PRODUCTS


def probabilities(model: Model, table: Table, settings: Settings) -> tuple[Floats, list[Notice]]:
    check_size(len(table) * len(model.classes), settings)
    reading = model.read(table)
    return model.probabilities(reading), reading.warnings


def predict_proba(model: Model, rows: SentRows, request: RowsRequest, settings: Settings) -> Reply:
    table, warnings = tables.read_for(model, rows, request, settings)
    values, notices = probabilities(model, table, settings)
    return {"classes": model.classes, "probabilities": values, "warnings": plain(warnings + notices)}


def predict(model: Model, rows: SentRows, request: PredictRequest, settings: Settings) -> Reply:
    table, warnings = tables.read_for(model, rows, request, settings)
    check_size(len(table), settings)
    reading = model.read(table)
    chosen = model.decide(model.probabilities(reading), request.threshold, request.positive_class)
    predictions = [model.classes[index] for index in chosen.tolist()]
    return {"predictions": predictions, "warnings": plain(warnings + reading.warnings)}


def score(model: Model, rows: SentRows, request: ScoreRequest, settings: Settings) -> Reply:
    table, warnings = tables.read_for(model, rows, request, settings)
    options = request.given("target", "threshold", "positive_class", "sample_weight")
    scores, notices = metrics.score(model, table, y=tables.labels(request), **options)
    return {"classes": model.classes, "metrics": plain(scores), "warnings": plain(warnings + notices)}


def explain(model: Model, rows: SentRows, request: RowsRequest, settings: Settings) -> Reply:
    table, warnings = tables.read_for(model, rows, request, settings)
    names = [feature.name for feature in model.features]
    check_size(len(table) * len(model.theta) * (len(names) + 1), settings)
    reading = model.read(table)
    found = explanation.explain(model, reading)
    return {
        "classes": found.classes,
        "base": [found.base.tolist()] * len(table),
        "contributions": [
            [dict(zip(names, shares, strict=True)) for shares in row.tolist()] for row in found.contributions
        ],
        "warnings": plain(warnings + reading.warnings),
    }
