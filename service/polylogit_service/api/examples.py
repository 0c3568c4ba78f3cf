"""The requests that the OpenAPI document shows. They run as they are, once `ALIAS` names a model."""

from typing import Any

from polylogit_service.schemas.base import ModelRequest, Request
from polylogit_service.schemas.boundary import BoundaryQuery, BoundaryRequest
from polylogit_service.schemas.models import Export, Page
from polylogit_service.schemas.prediction import PredictRequest, RowsRequest, ScoreRequest
from polylogit_service.schemas.rows import Rows
from polylogit_service.schemas.training import PreviewRequest, TrainRequest

ALIAS = "circle"

_GRID = [[x0, x1] for x0 in range(-2, 3) for x1 in range(-2, 3)]
_LABELLED = {"X": _GRID, "y": ["inside" if x0**2 + x1**2 < 3 else "outside" for x0, x1 in _GRID]}
_MODEL = {"model_id": ALIAS}
_NEW_ROWS = {**_MODEL, "X": [[0.1, -0.4], [1.9, 1.5]]}

EXAMPLES: dict[type[Request], dict[str, Any]] = {
    TrainRequest: _LABELLED,
    PreviewRequest: {**_LABELLED, "degree": 2, "C": 10, "boundary": {"resolution": 20}},
    Rows: {"X": [{"age": 31, "plan": "basic"}, {"age": 45, "plan": "basic"}]},
    RowsRequest: _NEW_ROWS,
    PredictRequest: _NEW_ROWS,
    ScoreRequest: {**_NEW_ROWS, "y": ["inside", "outside"]},
    BoundaryQuery: {**_MODEL, "format": "png"},
    BoundaryRequest: {**_MODEL, **_LABELLED, "format": "png"},
    ModelRequest: _MODEL,
    Page: {"limit": 10},
    Export: {"format": "onnx"},
}
