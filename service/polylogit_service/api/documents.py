"""Routes by which a model leaves or arrives."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from polylogit_service.api.examples import DOCUMENT, ModelId
from polylogit_service.api.intake import Intake, refuse_repeats
from polylogit_service.api.responses import JSON, json_response, located, respond
from polylogit_service.api.service import Current, while_connected
from polylogit_service.operations import documents, models
from polylogit_service.schemas.models import Export, ModelReport
from polylogit_service.store import in_store_thread

_MEDIA_TYPES = {"onnx": "application/octet-stream", "sql": "text/plain", "json": JSON}
_EXPORTS: dict[str, Any] = {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}
_SCHEMA = {
    "type": "object",
    "description": "What the export with format=json gives.",
    "properties": {"format": {"type": "integer"}, "model": {"type": "object"}},
    "required": ["format", "model"],
}
_BODY = {"requestBody": {"required": True, "content": {JSON: {"schema": _SCHEMA, "example": DOCUMENT}}}}

router = APIRouter(tags=["Keeping models"], dependencies=[Depends(refuse_repeats)])


@router.get("/models/{model_id}/export", response_class=Response, responses={200: _EXPORTS})
async def export_model(model_id: ModelId, options: Annotated[Export, Query()], service: Current) -> Response:
    """The whole model as an ONNX file, a SQL query, or a JSON document that `POST /models` takes."""
    stored = await service.find(model_id)
    headers = {"Content-Disposition": f'attachment; filename="{stored.model_id}.{options.format}"'}
    file = await service.compute(documents.export, stored.model, options)
    return respond(file, _MEDIA_TYPES[options.format], 200, headers)


@router.post("/models", status_code=201, response_model=ModelReport, openapi_extra=_BODY)
async def upload_model(request: Request, service: Current) -> Response:
    """Check a model's JSON document, and store it under a new ID."""
    with Intake(request, service) as intake:
        work = service.compute(documents.read, await intake.document(), service.settings)
        model = await while_connected(request, work)
    stored = await in_store_thread(service.store.save, model)
    return located(json_response(models.describe(stored), 201), request, f"/models/{stored.model_id}")
