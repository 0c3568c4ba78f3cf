"""Routes that use a model."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response

from polylogit.table.columns import Table
from polylogit_service.api.direct import DirectRoute
from polylogit_service.api.examples import LABELLED, MODEL, NEW_ROWS
from polylogit_service.api.intake import Intake
from polylogit_service.api.openapi import takes
from polylogit_service.api.responses import respond
from polylogit_service.api.service import Service, while_connected
from polylogit_service.jobs import large_body
from polylogit_service.operations import boundary, prediction
from polylogit_service.operations.calls import Operation, answer
from polylogit_service.operations.submission import Submission
from polylogit_service.schemas import prediction as schemas
from polylogit_service.schemas.base import ModelRequest
from polylogit_service.schemas.boundary import BoundaryQuery, BoundaryRequest, ModelBoundary

_FORMATS = {"json": "application/json", "png": "image/png", "svg": "image/svg+xml"}
_PICTURES: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {}, "image/svg+xml": {}}}}


router = APIRouter(tags=["Using a model"], route_class=DirectRoute)


@router.post("/predict_proba", response_model=schemas.Probabilities)
@takes(schemas.RowsRequest, NEW_ROWS)
async def predict_proba(request: Request) -> Response:
    """Each row's probability of each class."""
    return await _use(request, schemas.RowsRequest, prediction.predict_proba, may_be_quick=True)


@router.post("/predict", response_model=schemas.Predictions)
@takes(schemas.PredictRequest, NEW_ROWS)
async def predict(request: Request) -> Response:
    """Each row's label."""
    return await _use(request, schemas.PredictRequest, prediction.predict, may_be_quick=True)


@router.post("/score", response_model=schemas.Score)
@takes(schemas.ScoreRequest, MODEL | LABELLED)
async def score(request: Request) -> Response:
    """How well the model does on labelled rows. `target` defaults to that of training."""
    return await _use(request, schemas.ScoreRequest, prediction.score)


@router.post("/explain", response_model=schemas.Explanation)
@takes(schemas.RowsRequest, NEW_ROWS)
async def explain(request: Request) -> Response:
    """What each input column adds to each row's score."""
    return await _use(request, schemas.RowsRequest, prediction.explain)


@router.get("/boundary", response_model=ModelBoundary, responses=_PICTURES)
@takes(BoundaryQuery, {**MODEL, "format": "png"})
async def get_boundary(request: Request) -> Response:
    """The decision boundary over two features, or the probability curve over one."""
    return await _use(request, BoundaryQuery, boundary.boundary)


@router.post("/boundary", response_model=ModelBoundary, responses=_PICTURES)
@takes(BoundaryRequest, {**MODEL, **LABELLED, "format": "png"})
async def draw_boundary(request: Request) -> Response:
    """The decision boundary, with any labelled rows that are sent drawn on top."""
    return await _use(request, BoundaryRequest, boundary.boundary)


async def _use(
    request: Request, schema: type[ModelRequest], operation: Operation, may_be_quick: bool = False
) -> Response:
    service: Service = request.app.state.service
    with Intake(request, service) as intake:
        submission = await intake.receive()
        if isinstance(submission.body, Path):
            return await while_connected(
                request, _use_large(service, submission, submission.body, schema, operation)
            )
        options, rows = submission.parse(schema)
        stored = await service.find(options.model_id)
        call = (operation, stored, rows, options, service.settings)
        if may_be_quick and isinstance(rows, Table) and prediction.is_quick(stored.model, len(rows)):
            body = answer(*call)
        else:
            body = await while_connected(request, service.compute(answer, *call))
    return respond(body, _FORMATS[vars(options).get("format", "json")])


async def _use_large(
    service: Service, submission: Submission, path: Path, schema: type[ModelRequest], operation: Operation
) -> Response:
    name, format_ = await service.compute(large_body.parse, submission, schema, path)
    body = await service.compute(
        large_body.answer, operation, await service.find(name), path, service.settings
    )
    return respond(body, _FORMATS[format_ or "json"])
