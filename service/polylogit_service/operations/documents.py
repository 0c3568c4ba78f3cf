"""Models that leave as files, and those that arrive as JSON."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from polylogit.model import Model
from polylogit.options import Options
from polylogit_service.errors import missing_extra
from polylogit_service.operations import models
from polylogit_service.schemas.models import Export, ModelSummary
from polylogit_service.settings import Settings
from polylogit_service.store import StoredModel


def export(model: Model, request: Export) -> bytes:
    try:
        exported = model.export(request.format, dialect=request.dialect, table=request.table)
    except ModuleNotFoundError as error:
        raise missing_extra("onnx", "ONNX export") from error
    return exported if isinstance(exported, bytes) else str(exported).encode()


def read(document: bytes | Path, settings: Settings) -> Model:
    """The document's model, once it is known that every route can use it."""
    from polylogit.formats.checks import invalid_model
    from polylogit.formats.model_json import from_json

    model = from_json(
        document if isinstance(document, bytes) else document.read_bytes(), Model, settings.limits
    )
    Options(tags=model.tags)  # refuses what training would
    try:  # one model that a listing could not show would spoil it for all
        ModelSummary.model_validate(
            models.summary(StoredModel("", datetime.now(UTC), model, 0)), strict=False
        )
    except (LookupError, ValidationError):
        raise invalid_model("options.degree is not an integer") from None
    return model
