"""Receiving a request in any of its three forms. Nothing is parsed here."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self
from urllib.parse import parse_qsl

from fastapi import Request
from python_multipart.multipart import parse_options_header

from polylogit.errors import quote
from polylogit_service.api.bodies import SMALL_BODY, Body
from polylogit_service.api.forms import MAX_FIELD_BYTES, FormWriter
from polylogit_service.api.service import Service
from polylogit_service.errors import QueueFull, UnsupportedType
from polylogit_service.jobs import Spool
from polylogit_service.operations import parameters
from polylogit_service.operations.submission import File, Schema, Submission
from polylogit_service.schemas.base import RequestSchema
from polylogit_service.uploads import MEDIA_TYPES

_JSON_TYPES = {"application/json", "", "application/x-www-form-urlencoded"}  # the last is curl's default
_UPLOAD_WAIT = 5  # seconds: enough for a burst of uploads to pass


class Intake:
    """Small bodies stay in memory. Large ones wait on disk until the `with` block ends."""

    def __init__(self, request: Request, service: Service) -> None:
        self._request = request
        self._service = service
        self.headers: dict[bytes, bytes] = dict(request.scope["headers"])
        self.spool: Spool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *outcome: Any) -> None:
        if self.spool:
            self.spool.__exit__(*outcome)

    async def receive(self) -> Submission:
        settings, query = self._service.settings, _query(self._request.scope["query_string"])
        media_type, details = _content_type(self.headers.get(b"content-type", b""))
        if media_type in _JSON_TYPES:
            return Submission(await self.content(settings.max_json_bytes), None, query)
        if media_type in MEDIA_TYPES:
            kind: Literal["parquet"] | None = "parquet" if "parquet" in media_type else None
            content = await self.content(settings.max_file_bytes)
            return Submission(b"", File(content, kind, details.get("charset")), query)
        if media_type == "multipart/form-data":
            file, fields = await self._form(details, settings.max_file_bytes)
            return Submission(b"", file, [*query, *fields])
        raise UnsupportedType(
            "unsupported_media_type",
            f"Content-Type {quote(media_type)} cannot carry rows; send application/json, a file as text/csv "
            "or application/vnd.apache.parquet, or multipart/form-data with the field file.",
        )

    async def document(self) -> bytes | Path:
        """A body that can only be JSON, and comes with no options."""
        media_type, _ = _content_type(self.headers.get(b"content-type", b""))
        if media_type not in _JSON_TYPES:
            raise UnsupportedType(
                "unsupported_media_type",
                f"Content-Type {quote(media_type)} cannot carry a model; send it as application/json.",
            )
        Submission(parameters=_query(self._request.scope["query_string"])).parse(RequestSchema)
        return await self.content(self._service.settings.max_json_bytes)

    async def content(self, limit: int) -> bytes | Path:
        """The whole body, or the path where it waits."""
        body = Body(self._request.receive, self.headers, limit)
        start = await body.read(SMALL_BODY)
        if not body.is_large:
            return start
        async with self._on_disk() as file:
            file.write(start)
            await body.pour(file.write)
        return Path(file.name)

    async def _form(self, details: dict[str, str], limit: int) -> tuple[File | None, list[tuple[str, str]]]:
        body = Body(self._request.receive, self.headers, limit, slack=MAX_FIELD_BYTES)
        start = await body.read(SMALL_BODY)
        memory = BytesIO()
        async with self._on_disk() if body.is_large else nullcontext(memory) as file:
            form = FormWriter(details.get("boundary", ""), file, limit)
            form.write(start)
            await body.pour(form.write)
        form.check_complete()
        content = Path(file.name) if body.is_large else memory.getvalue()
        upload = File(content, None, form.charset or details.get("charset"), form.file_name)
        return upload if form.has_file else None, form.fields

    @asynccontextmanager
    async def _on_disk(self) -> AsyncIterator[BinaryIO]:
        try:
            await asyncio.wait_for(self._service.uploads.acquire(), _UPLOAD_WAIT)
        except TimeoutError:
            raise QueueFull(
                "too_many_uploads",
                f"{self._service.settings.max_uploads} large uploads are arriving already; try again soon.",
            ) from None
        try:
            self.spool = Spool().__enter__()
            with self.spool.path.open("wb") as file:
                yield file
        finally:
            self._service.uploads.release()


async def read_options(request: Request, schema: type[Schema]) -> Schema:
    """The options of a route that takes no rows, from its JSON body or its query string."""
    body = await Body(request.receive, dict(request.scope["headers"]), SMALL_BODY).read()
    return Submission(body, None, _query(request.scope["query_string"])).parse(schema)[0]


async def refuse_repeats(request: Request) -> None:
    """A dependency for routes with ordinary parameters, where FastAPI would let the last value win."""
    for name, count in Counter(name for name, _ in _query(request.scope["query_string"])).items():
        if count > 1 and name != "tag":  # the one list among such parameters
            raise parameters.given_twice(name)


def _query(text: bytes) -> list[tuple[str, str]]:
    return parse_qsl(text.decode(errors="replace"), keep_blank_values=True) if text else []


@lru_cache(maxsize=16)
def _content_type(value: bytes) -> tuple[str, dict[str, str]]:
    media_type, details = parse_options_header(value)
    as_text = {name.decode("latin-1"): value.decode("latin-1") for name, value in details.items()}
    return media_type.decode("latin-1").lower(), as_text
