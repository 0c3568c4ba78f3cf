"""Receiving a request in any of its three forms, within the size limits. Nothing is parsed here."""

import asyncio
import math
from collections.abc import Callable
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
from polylogit_service.operations import parameters
from polylogit_service.operations.submission import File, Schema, Submission
from polylogit_service.settings import Settings

SMALL_BODY = 512 * 1024  # kept in memory, and parsed within a few milliseconds

FILE_TYPES: dict[str, Literal["csv", "parquet"]] = {
    "text/csv": "csv",
    "application/vnd.apache.parquet": "parquet",
}
_JSON_TYPES = {"application/json", "", "application/x-www-form-urlencoded"}  # the last is curl's default


class Body:
    """Refuses by the declared length before reading anything, or else once the limit is passed."""

    def __init__(self, request: Request, limit: int, slack: int = 0) -> None:
        self._receive = request.receive
        self._limit = limit
        self._room = limit + slack
        self.has_more = True
        if int(header(request, b"content-length") or 0) > self._room:
            raise too_large(limit)

    async def read(self, enough: float = math.inf) -> bytes:
        """The rest of the body, or the chunks that first add up to more than `enough` bytes."""
        chunks, size = [], 0
        while self.has_more and size <= enough:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            self.has_more = message.get("more_body", False)
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            if size > self._room:
                raise too_large(self._limit)
        self._room -= size
        return b"".join(chunks)

    async def pour(self, write: Callable[[bytes], object]) -> None:
        while self.has_more:
            await asyncio.to_thread(write, await self.read(SMALL_BODY))  # a slow disk must not stall the rest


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
        request, limit = self._request, self._settings.max_file_bytes
        media_type, details = _content_type(header(request, b"content-type"))
        if media_type in _JSON_TYPES:
            body = Body(request, self._settings.max_json_bytes)
            start = await body.read(SMALL_BODY)
            is_small = len(start) <= SMALL_BODY
            return Submission(start if is_small else await self._to_disk(body, start), None, _query(request))
        if media_type in FILE_TYPES:
            path = await self._to_disk(Body(request, limit))
            return Submission(
                b"", File(path, FILE_TYPES[media_type], details.get("charset")), _query(request)
            )
        if media_type == "multipart/form-data":
            return await self._form(Body(request, limit, slack=MAX_FIELD_BYTES), details)
        raise UnsupportedType(
            "unsupported_media_type",
            f"Content-Type {quote(media_type)} cannot carry rows; send application/json, a file as text/csv "
            "or application/vnd.apache.parquet, or multipart/form-data with the field file.",
        )

    async def _form(self, body: Body, details: dict[str, str]) -> Submission:
        path = self._new_path()
        with path.open("wb") as file:
            form = FormWriter(details.get("boundary", ""), file, self._settings.max_file_bytes)
            await body.pour(form.write)
        form.check_complete()
        upload = File(path, None, form.charset or details.get("charset")) if form.has_file else None
        return Submission(b"", upload, [*_query(self._request), *form.fields])

    async def _to_disk(self, body: Body, start: bytes = b"") -> Path:
        path = self._new_path()
        with path.open("wb") as file:
            file.write(start)
            await body.pour(file.write)
        return path

    def _new_path(self) -> Path:
        self.spool = Spool().__enter__()
        return self.spool.path


async def read_body(request: Request, limit: int) -> bytes:
    return await Body(request, limit).read()


async def read_options(request: Request, schema: type[Schema]) -> Schema:
    """The options of a route that takes no rows."""
    return Submission(await read_body(request, SMALL_BODY), None, _query(request)).parse(schema)[0]


async def refuse_repeats(request: Request) -> None:
    """A dependency for routes with ordinary parameters, where FastAPI would let the last value win."""
    parameters.decode(_query(request))


def header(request: Request, name: bytes) -> bytes:
    value: bytes = dict(request.scope["headers"]).get(name, b"")
    return value


def _query(request: Request) -> list[tuple[str, str]]:
    query = request.scope["query_string"]
    return parse_qsl(query.decode(errors="replace"), keep_blank_values=True) if query else []


@lru_cache(maxsize=16)
def _content_type(value: bytes) -> tuple[str, dict[str, str]]:
    media_type, details = parse_options_header(value)
    as_text = {name.decode("latin-1"): value.decode("latin-1") for name, value in details.items()}
    return media_type.decode("latin-1").lower(), as_text
