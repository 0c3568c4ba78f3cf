"""The routes of the Open Inference Protocol (KServe V2)."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from polylogit.errors import InvalidInput
from polylogit_service.api.bodies import SMALL_BODY, header, read_body
from polylogit_service.api.direct import DirectRoute
from polylogit_service.api.examples import ALIAS
from polylogit_service.api.inference_protocol import exchange, messages
from polylogit_service.api.service import Current, Service, json_response, while_connected
from polylogit_service.operations.prediction import is_quick
from polylogit_service.store import in_store_thread

JSON_LENGTH = "Inference-Header-Content-Length"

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

Name = Annotated[str, Path(description="A model's ID or an alias.", examples=[ALIAS])]

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])


async def infer(request: Request, name: Name) -> Response:
    """The outputs `predict` and `predict_proba`, from and to JSON or binary tensors."""
    service: Service = request.app.state.service
    stored = await service.find(name)
    body = await read_body(request, service.settings.max_json_bytes)
    call = (stored, name, body, _json_length(request, len(body)), service.settings)
    most_rows = len(body) // len(stored.model.features)  # a cell takes at least a byte
    if len(body) <= SMALL_BODY and is_quick(stored.model, most_rows):
        head, binaries = exchange.infer(*call)
    else:
        head, binaries = await while_connected(request, service.compute(exchange.infer, *call))
    if not binaries:
        return json_response(head)
    return Response(b"".join([head, *binaries]), 200, {JSON_LENGTH: str(len(head))}, _BINARY)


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
    await in_store_thread(service.store.ping)
    return messages.ServerHealth()


@router.get("/models/{name}", response_model=messages.ModelMetadata)
async def model_metadata(name: Name, service: Current) -> Response:
    """The model's input and output tensors."""
    return json_response(exchange.metadata(await service.find(name), name))


@router.get("/models/{name}/ready")
async def model_ready(name: Name, service: Current) -> messages.ModelReadiness:
    """The model exists and loads."""
    await service.find(name)
    return messages.ModelReadiness(name=name, ready=True)


def _json_length(request: Request, body_length: int) -> int:
    text = header(request, JSON_LENGTH.lower().encode()) or b"%d" % body_length
    if not (text.isdigit() and len(text) < 20 and int(text) <= body_length):
        raise InvalidInput(
            "invalid_request", f"{JSON_LENGTH} must be the length of the body's JSON in bytes."
        )
    return int(text)
