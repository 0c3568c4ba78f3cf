"""The routes of the Open Inference Protocol (KServe V2)."""

from fastapi import APIRouter, Request, Response

from polylogit.model import Model
from polylogit_service.api.direct import DirectRoute
from polylogit_service.api.examples import ModelId
from polylogit_service.api.inference_protocol import exchange, messages
from polylogit_service.api.intake import Intake
from polylogit_service.api.responses import json_response, respond
from polylogit_service.api.service import Current, Service, while_connected
from polylogit_service.operations.prediction import is_quick

JSON_LENGTH = "Inference-Header-Content-Length"

_JSON_LENGTH_KEY = JSON_LENGTH.lower().encode()
_QUICK_TEXT = 32 * 1024
_BINARY = "application/octet-stream"
_EXAMPLE = {"inputs": [{"name": "rows", "shape": [2, 2], "datatype": "FP64", "data": [0.1, -0.4, 1.9, 1.5]}]}
_INFERENCE_REQUEST = {
    "parameters": [
        {
            "name": JSON_LENGTH,
            "in": "header",
            "description": "Where the JSON ends and the binary tensors begin.",
            "schema": {"type": "integer", "minimum": 0},
        },
    ],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": {"$ref": "#/components/schemas/InferenceRequest"},
                "example": _EXAMPLE,
            },
            _BINARY: {"schema": {"type": "string", "format": "binary"}},
        },
    },
}

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])


async def infer(request: Request, name: ModelId) -> Response:
    """The outputs `predict` and `predict_proba`, from and to JSON or binary tensors."""
    service: Service = request.app.state.service
    stored = await service.find(name)
    with Intake(request, service) as intake:
        body = await intake.content(service.settings.max_json_bytes)
        call = (stored, name, body, intake.headers.get(_JSON_LENGTH_KEY), service.settings)
        if isinstance(body, bytes) and _is_quick(stored.model, body):
            reply, json_length = exchange.infer(*call)
        else:
            reply, json_length = await while_connected(request, service.compute(exchange.infer, *call))
    if json_length == len(reply):
        return json_response(reply)
    return respond(reply, _BINARY, 200, {JSON_LENGTH: str(json_length)})


def _is_quick(model: Model, body: bytes) -> bool:
    """A cell takes at least a byte. Text may hold amounts or dates, which are slow to read."""
    return is_quick(model, len(body) // len(model.features)) and (
        len(body) <= _QUICK_TEXT or b'"BYTES"' not in body
    )


router.add_api_route(
    "/models/{name}/infer",
    infer,
    methods=["POST"],
    response_model=messages.InferenceResponse,
    responses={200: {"content": {_BINARY: {}}}},
    openapi_extra=_INFERENCE_REQUEST,
    route_class_override=DirectRoute,
)


@router.get("")
async def server_metadata(request: Request) -> messages.ServerMetadata:
    """The server's name, version and extensions."""
    return messages.ServerMetadata(
        name="polylogit", version=request.app.version, extensions=["binary_tensor_data"]
    )


@router.get("/health/live")
async def server_live() -> messages.ServerHealth:
    """The process is alive."""
    return messages.ServerHealth()


@router.get("/health/ready")
async def server_ready(service: Current) -> messages.ServerHealth:
    """The store can be reached."""
    await service.readiness.check()
    return messages.ServerHealth()


@router.get("/models/{name}", response_model=messages.ModelMetadata)
async def model_metadata(name: ModelId, service: Current) -> Response:
    """The model's input and output tensors."""
    return json_response(exchange.metadata(await service.find(name), name))


@router.get("/models/{name}/ready")
async def model_ready(name: ModelId, service: Current) -> messages.ModelReadiness:
    """The model exists and loads."""
    await service.find(name)
    return messages.ModelReadiness(name=name, ready=True)
