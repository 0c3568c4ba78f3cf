"""Replies on their way out."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from tempfile import TemporaryFile
from typing import IO, Any

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from polylogit_service.operations.replies import Reply, encode

JSON = "application/json"
FORMATS = {"json": JSON, "png": "image/png", "svg": "image/svg+xml"}
PICTURES: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {}, "image/svg+xml": {}}}}

_MOST_IN_MEMORY = 4 * 2**20
_BLOCK = 2**20


def json_response(reply: Reply | bytes, status: int = 200) -> Response:
    return respond(reply if isinstance(reply, bytes) else encode(reply), JSON, status)


def located(response: Response, request: Request, path: str) -> Response:
    """Adds the Location of what the request has made, under the prefix that the service is under."""
    response.headers["Location"] = request.scope.get("root_path", "") + path
    return response


def respond(
    body: bytes, media_type: str, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    kind = Response if len(body) <= _MOST_IN_MEMORY else _ResponseFromDisk
    return kind(body, status, headers, media_type)


class _ResponseFromDisk(StreamingResponse):
    """Moves its body to a nameless file and sends it from there, so that a slow reader holds no memory."""

    def __init__(self, body: bytes, status: int, headers: Mapping[str, str] | None, media_type: str) -> None:
        super().__init__((), status, {**(headers or {}), "Content-Length": str(len(body))}, media_type)
        self._unsaved = [body]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with TemporaryFile() as file:
            await asyncio.to_thread(file.write, self._unsaved.pop())
            self.body_iterator = _blocks(file)
            await super().__call__(scope, receive, send)


async def _blocks(file: IO[bytes]) -> AsyncIterator[bytes]:
    file.seek(0)
    while block := await asyncio.to_thread(file.read, _BLOCK):
        yield block
