"""Receiving a request in any of its three forms, within the size limits. Nothing is parsed here."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qsl

from fastapi import Request
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect

from polylogit.errors import quote
from polylogit_service.api.forms import MAX_FIELD_BYTES, FormWriter, too_large
from polylogit_service.errors import UnsupportedType
from polylogit_service.jobs import Spool
from polylogit_service.operations.submission import File, Schema, Submission
from polylogit_service.settings import Settings

SMALL_BODY = 512 * 1024  # kept in memory, and parsed within a few milliseconds

FILE_TYPES: dict[str, Literal["csv", "parquet"]] = {
    "text/csv": "csv",
    "application/vnd.apache.parquet": "parquet",
}
_JSON_TYPES = {"application/json", "", "application/x-www-form-urlencoded"}  # the last is curl's default


class Intake:
    """Files and large bodies wait on disk until the `with` block ends."""

    def __init__(self, request: Request, settings: Settings) -> None:
        self._request = request
        self._settings = settings
        self.spool: Spool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *outcome: Any) -> None:
        if self.spool:
            self.spool.__exit__(*outcome)

    async def receive(self) -> Submission:
        media_type, details = _content_type(self._request.headers.get("content-type", ""))
        query = _query(self._request)
        if media_type in _JSON_TYPES:
            return Submission(await self._json(), None, query)
        charset = details.get("charset")
        limit = self._settings.max_file_bytes
        if media_type in FILE_TYPES:
            path = await self._to_disk(b"", _chunks(self._request, limit))
            return Submission(b"", File(path, FILE_TYPES[media_type], charset), query)
        if media_type == "multipart/form-data":
            path = self._new_path()
            with path.open("wb") as file:
                form = FormWriter(details.get("boundary", ""), file, limit)
                await _drain(_chunks(self._request, limit, slack=MAX_FIELD_BYTES), form.write)
            form.check_complete()
            upload = File(path, None, form.charset or charset) if form.has_file else None
            return Submission(b"", upload, [*query, *form.fields])
        raise UnsupportedType(
            "unsupported_media_type",
            f"Content-Type {quote(media_type)} cannot carry rows; send application/json, a file as text/csv "
            "or application/vnd.apache.parquet, or multipart/form-data with the field file.",
        )

    async def _json(self) -> bytes | Path:
        body = b""
        chunks = _chunks(self._request, self._settings.max_json_bytes)
        async for chunk in chunks:
            body += chunk
            if len(body) > SMALL_BODY:
                return await self._to_disk(body, chunks)
        return body

    async def _to_disk(self, start: bytes, rest: AsyncIterator[bytes]) -> Path:
        path = self._new_path()
        with path.open("wb") as file:
            file.write(start)
            await _drain(rest, file.write)
        return path

    def _new_path(self) -> Path:
        self.spool = Spool().__enter__()
        return self.spool.path


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, limit)])


async def read_options(request: Request, schema: type[Schema]) -> Schema:
    """The options of a route that takes no rows."""
    return Submission(await read_body(request, SMALL_BODY), None, _query(request)).parse(schema)[0]


async def _chunks(request: Request, limit: int, slack: int = 0) -> AsyncIterator[bytes]:
    """Refuses by the declared length before reading anything, or else once the limit is passed."""
    if int(request.headers.get("content-length", 0)) > limit + slack:
        raise too_large(limit)
    size, more = 0, True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk, more = message.get("body", b""), message.get("more_body", False)
        if (size := size + len(chunk)) > limit + slack:
            raise too_large(limit)
        yield chunk


async def _drain(chunks: AsyncIterator[bytes], write: Callable[[bytes], object]) -> None:
    async for chunk in chunks:
        await asyncio.to_thread(write, chunk)  # a slow disk must not stall the other requests


def _query(request: Request) -> list[tuple[str, str]]:
    query = request.scope["query_string"]
    return parse_qsl(query.decode(errors="replace"), keep_blank_values=True) if query else []


@lru_cache(maxsize=16)
def _content_type(header: str) -> tuple[str, dict[str, str]]:
    media_type, details = parse_options_header(header)
    as_text = {name.decode("latin-1"): value.decode("latin-1") for name, value in details.items()}
    return media_type.decode("latin-1").lower(), as_text
