"""Answering a large JSON body in two steps of a pool, with the model looked up in between.

Meanwhile the parsed rows wait on disk: unpickling a million cells would stall the server's event loop.
"""

import pickle
from pathlib import Path

from polylogit_service.operations import calls
from polylogit_service.operations.submission import Submission
from polylogit_service.schemas.base import ModelRequest
from polylogit_service.settings import Settings
from polylogit_service.store import StoredModel


def parse(
    submission: Submission, schema: type[ModelRequest], path: Path
) -> tuple[str, str | None, str | None]:
    """Leaves the parsed request at `path`, and returns the two models and the format that it asks for."""
    request, rows = submission.parse(schema)
    path.write_bytes(pickle.dumps((request, rows), pickle.HIGHEST_PROTOCOL))
    return request.model_id, vars(request).get("against"), vars(request).get("format")


def answer(operation: calls.Operation, stored: StoredModel, path: Path, settings: Settings) -> bytes:
    request, rows = pickle.loads(path.read_bytes())
    return calls.answer(operation, stored, rows, request, settings)
