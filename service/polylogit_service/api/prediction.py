"""Routes that use a model."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

from fastapi import APIRouter, Request, Response

from polylogit.model import Model
from polylogit.table.columns import Table
from polylogit_service.api.batching import can_join
from polylogit_service.api.direct import DirectRoute
from polylogit_service.api.examples import LABELLED, MODEL, NEW_ROWS
from polylogit_service.api.intake import Intake
from polylogit_service.api.openapi import takes
from polylogit_service.api.responses import FORMATS, PICTURES, respond
from polylogit_service.api.service import Service, while_connected
from polylogit_service.jobs import large_body
from polylogit_service.operations import boundary, explanation, prediction, tables
from polylogit_service.operations.calls import Operation, answer
from polylogit_service.operations.submission import Submission
from polylogit_service.schemas import prediction as schemas
from polylogit_service.schemas.base import ModelRequest
from polylogit_service.schemas.boundary import BoundaryQuery, BoundaryRequest, ModelBoundary
from polylogit_service.schemas.rows import Rows

router = APIRouter(tags=["Using a model"], route_class=DirectRoute)


@router.post("/predict_proba", response_model=schemas.Probabilities)
@takes(schemas.RowsRequest, NEW_ROWS)
async def predict_proba(request: Request) -> Response:
    """Each row's probability of each class."""
    return await _use(request, schemas.RowsRequest, prediction.predict_proba, prediction.is_quick)


@router.post("/predict", response_model=schemas.Predictions)
@takes(schemas.PredictRequest, NEW_ROWS)
async def predict(request: Request) -> Response:
    """Each row's label."""
    return await _use(request, schemas.PredictRequest, prediction.predict, prediction.is_quick)


@router.post("/score", response_model=schemas.Score)
@takes(schemas.ScoreRequest, MODEL | LABELLED)
async def score(request: Request) -> Response:
    """How well the model does on labelled rows. `target` defaults to that of training."""
    return await _use(request, schemas.ScoreRequest, prediction.score)


@router.post("/explain", response_model=schemas.Explanation)
@takes(schemas.ExplainRequest, NEW_ROWS | {"top": 2})
async def explain(request: Request) -> Response:
    """What each input column adds to each row's score and, with `top`, its prediction's main reasons."""
    return await _use(request, schemas.ExplainRequest, explanation.explain, explanation.is_quick)


@router.get("/boundary", response_model=ModelBoundary, responses=PICTURES)
@takes(BoundaryQuery, {**MODEL, "format": "png"})
async def get_boundary(request: Request) -> Response:
    """The decision boundary over two features, or the probability curve over one."""
    return await _use(request, BoundaryQuery, boundary.boundary)


@router.post("/boundary", response_model=ModelBoundary, responses=PICTURES)
@takes(BoundaryRequest, {**MODEL, **LABELLED, "format": "png"})
async def draw_boundary(request: Request) -> Response:
    """The decision boundary, with any labelled rows that are sent drawn on top."""
    return await _use(request, BoundaryRequest, boundary.boundary)


async def _use(
    request: Request,
    schema: type[ModelRequest],
    operation: Operation,
    is_quick: Callable[[Model, int], bool] | None = None,
) -> Response:
    """An operation that answers row by row has `is_quick`, which tells if it may run in the event loop."""
    service: Service = request.app.state.service
    with Intake(request, service) as intake:
        submission = await intake.receive()
        if isinstance(submission.body, Path):
            return await while_connected(
                request, _use_large(service, submission, submission.body, schema, operation)
            )
        options, rows = submission.parse(schema)
        stored = await service.find(options.model_id)
        model, settings = stored.model, service.settings
        is_here = is_quick and (n_rows := tables.most_rows(rows)) is not None and is_quick(model, n_rows)
        if is_here and not isinstance(rows, Table):
            table, warnings = tables.read_for(model, rows, cast(Rows, options), settings)
            rows = rows if warnings else table  # a file with warnings is read again, to give them
        call = (operation, stored, rows, options, settings)
        if not is_here:
            body = await while_connected(request, service.compute(answer, *call))
        elif isinstance(rows, Table) and can_join(rows):
            body = await service.batches.answer(operation, stored, rows, options)
        else:
            body = answer(*call)
    return respond(body, FORMATS[vars(options).get("format", "json")])


async def _use_large(
    service: Service, submission: Submission, path: Path, schema: type[ModelRequest], operation: Operation
) -> Response:
    name, format_ = await service.compute(large_body.parse, submission, schema, path)
    body = await service.compute(
        large_body.answer, operation, await service.find(name), path, service.settings
    )
    return respond(body, FORMATS[format_ or "json"])
