"""Reading a request's body: unpacked if it is compressed, and within a size limit."""

import asyncio
import math
import zlib
from collections.abc import Callable, Mapping

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from polylogit.errors import InvalidInput, quote
from polylogit_service.errors import TooLarge, UnsupportedType

SMALL_BODY = 512 * 1024  # kept in memory, and parsed within a few milliseconds

_ENCODINGS = {b"gzip", b"x-gzip", b"deflate"}
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Body:
    """Refuses by the declared length before reading anything, or else once the limit is passed."""

    def __init__(self, receive: Receive, headers: Mapping[bytes, bytes], limit: int, slack: int = 0) -> None:
        self._receive = receive
        self._limit = limit
        self._room = limit + slack
        self.has_more = True
        self.is_large = False  # by what has arrived, so a client that only promises much is given no disk
        if int(headers.get(b"content-length") or 0) > self._room:
            raise too_large(limit)
        if (encoding := headers.get(b"content-encoding")) and encoding.lower() != b"identity":
            self._receive = _Inflater(receive, encoding).receive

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
        self.is_large |= size > SMALL_BODY
        return b"".join(chunks)

    async def pour(self, write: Callable[[bytes], object]) -> None:
        while self.has_more:
            await asyncio.to_thread(write, await self.read(SMALL_BODY))  # a slow disk must not stall the rest


class _Inflater:
    """Unpacks a little at a time, so that a body which unpacks to gigabytes is refused before it has."""

    def __init__(self, receive: Receive, encoding: bytes) -> None:
        if encoding.lower() not in _ENCODINGS:
            raise UnsupportedType(
                "unsupported_encoding",
                f"Content-Encoding {quote(encoding.decode('latin-1'))} is not supported; use gzip or none.",
            )
        self._receive = receive
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._packed = b""
        self._more_arrives = True

    async def receive(self) -> Message:
        if self._packed or not self._more_arrives:
            await asyncio.sleep(0)  # other requests get their turn
        elif (message := await self._receive())["type"] == "http.disconnect":
            return message
        else:
            self._packed, self._more_arrives = message.get("body", b""), message.get("more_body", False)
        if self._stream.eof and self._packed:  # gzip files may be joined end to end
            self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            chunk = self._stream.decompress(self._packed, SMALL_BODY)
        except zlib.error:
            raise _damaged() from None
        self._packed = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
        has_more = self._more_arrives or bool(self._packed)
        if not (has_more or self._stream.eof or chunk):
            raise _damaged()
        return {"type": "http.request", "body": chunk, "more_body": has_more or not self._stream.eof}


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        "too_large",
        f"The body is past its limit of {limit:,} bytes; send fewer rows, or send them as Parquet.",
    )


def _damaged() -> InvalidInput:
    return InvalidInput(
        "invalid_compression", "The body is cut short or not what Content-Encoding says; send it again."
    )
