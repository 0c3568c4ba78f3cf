"""Operations in the shape that can be sent to a worker process."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from polylogit.model import Model
from polylogit_service.operations.replies import Reply, encode
from polylogit_service.operations.submission import SentRows
from polylogit_service.settings import Settings
from polylogit_service.store import StoredModel

Result = TypeVar("Result")
Operation: TypeAlias = Callable[[Model, SentRows, Any, Settings], Reply | bytes]


def answer(
    operation: Operation, stored: StoredModel, rows: SentRows, request: Any, settings: Settings
) -> bytes:
    """The finished reply, since encoding a large one is as much work as computing it."""
    reply = operation(stored.model, rows, request, settings)
    return reply if isinstance(reply, bytes) else encode({"model_id": stored.model_id, **reply})


def without_progress(function: Callable[..., Result], *arguments: Any, progress: object) -> Result:
    return function(*arguments)
