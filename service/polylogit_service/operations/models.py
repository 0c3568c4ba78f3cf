"""What there is to know about a trained model."""

from polylogit.features.feature import Feature
from polylogit.model import Model
from polylogit.results.coefficients import coefficients as fitted_coefficients
from polylogit.results.likelihood import likelihood
from polylogit_service.errors import missing_extra
from polylogit_service.operations.replies import Reply, failure, plain
from polylogit_service.schemas.models import Page
from polylogit_service.store import Store, StoredModel, Unreadable


def describe(stored: StoredModel) -> Reply:
    return {**_identity(stored), **report(stored.model)}


def page(store: Store, request: Page) -> Reply:
    found = store.page(request.limit, request.cursor)
    return {"models": [_summary(entry) for entry in found.models], "next_cursor": found.next_cursor}


def report(model: Model) -> Reply:
    found = plain(model.report)
    return {
        "classes": model.classes,
        "target": model.layout.target,
        "n_rows": model.n_rows,
        "n_unlabelled": model.n_unlabelled,
        "n_incomplete": model.n_incomplete,
        "n_terms": model.n_terms,
        "features": [_feature(feature) for feature in model.features],
        "dropped": plain(model.dropped),
        "options": model.options,
        "converged": model.converged,
        "iterations": model.iterations,
        **vars(likelihood(model)),
        "metrics": found["metrics"],
        "candidates": found["candidates"],
        "importance": found["importance"],
        "warnings": plain(model.warnings),
    }


def _identity(stored: StoredModel) -> Reply:
    return {"model_id": stored.model_id, "created_at": stored.created_at.isoformat()}


def _summary(entry: StoredModel | Unreadable) -> Reply:
    if isinstance(entry, Unreadable):
        return {"model_id": entry.model_id, "error": failure(entry.error)}
    model = entry.model
    validation = model.report and model.report.metrics.validation
    return {
        **_identity(entry),
        "target": model.layout.target,
        "classes": model.classes,
        "n_rows": model.n_rows,
        "n_features": len(model.features),
        "n_terms": model.n_terms,
        "degree": model.options["degree"],
        "accuracy": validation and validation.accuracy,
        "log_loss": validation and validation.log_loss,
    }


def _feature(feature: Feature) -> Reply:
    return {
        "name": feature.name,
        "type": feature.type,
        "missing_share": feature.missing_share,
        **feature.describe(),
    }


def coefficients(model: Model) -> Reply:
    reply: Reply = plain(fitted_coefficients(model))
    return reply


def export(model: Model) -> bytes:
    """The model as an ONNX file."""
    try:
        from polylogit.formats import onnx as onnx_export
    except ModuleNotFoundError as error:
        raise missing_extra("onnx", "ONNX export") from error
    return onnx_export.export(model)
