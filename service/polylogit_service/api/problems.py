"""The one place where errors get their HTTP statuses and bodies."""

from asyncio import CancelledError
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from polylogit.errors import InvalidInput, PolylogitError
from polylogit_service import errors
from polylogit_service.api.access import Forbidden, Unauthenticated
from polylogit_service.operations.replies import encode, failure

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type, int] = {
    Unauthenticated: 401,
    Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.DamagedModel: 409,  # one model's state, which neither a retry nor another replica would change
    errors.TooLarge: 413,
    errors.UnsupportedType: 415,
    InvalidInput: 422,
    errors.FitTimedOut: 422,
    errors.QueueFull: 429,
    errors.MissingExtra: 501,
    errors.ShuttingDown: 503,
    errors.StoreUnavailable: 503,
    errors.WorkerLost: 503,
    errors.StoreFull: 507,
    PolylogitError: 500,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}


def explain(error: BaseException) -> tuple[int, PolylogitError]:
    """The status, and what the client is told."""
    match error:
        case PolylogitError():
            return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), error
        case HTTPException(status_code=404):
            return 404, PolylogitError("route_not_found", "There is no such route; /docs lists them.")
        case HTTPException(status_code=405):
            return 405, PolylogitError("method_not_allowed", "This route takes another method; see /docs.")
        case HTTPException() | RequestValidationError():
            return 400, PolylogitError("bad_request", "The request is malformed; see /docs.")
        case ClientDisconnect():
            return 400, PolylogitError("client_left", "The connection closed before the reply was ready.")
        case CancelledError():
            return 503, PolylogitError("shutting_down", "The server is stopping; send the request again.")
    return 500, PolylogitError(
        "internal_error", "The server failed; its log has the details under this reply's X-Request-ID."
    )


def response(error: BaseException, path: str) -> Response:
    status, told = explain(error)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(status)
    if is_inference_protocol(path):
        status = 400 if status == 422 else status
        return Response(encode({"error": told.message}), status, headers, "application/json")
    problem = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, **failure(told)}
    return Response(encode(problem), status, headers, MEDIA_TYPE)


def is_inference_protocol(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")
