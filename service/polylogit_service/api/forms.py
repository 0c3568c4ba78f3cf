"""A multipart form, streamed: the field `file` goes straight to disk, and the others are options.

Starlette's own parser keeps uploads in nameless files, which a worker process could not open.
"""

from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from polylogit.errors import InvalidInput
from polylogit_service.api.bodies import too_large
from polylogit_service.errors import TooLarge
from polylogit_service.operations.parameters import given_twice

MAX_FIELD_BYTES = 2**20  # of all the fields but the file, their headers included


class FormWriter:
    def __init__(self, boundary: str, file: BinaryIO, max_file_bytes: int) -> None:
        self.has_file = False
        self.charset: str | None = None
        self.file_name: str | None = None
        self._file = file
        self._max_file_bytes = max_file_bytes
        self._fields: list[tuple[bytes, bytearray]] = []
        self._field_bytes = 0
        self._header_lines = bytearray()
        self._in_file = False
        self._has_ended = False
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._on_header_name,
                    "on_header_value": self._on_header_text,
                    "on_header_end": lambda: self._header_lines.extend(b"\n"),
                    "on_headers_finished": self._on_part,
                    "on_part_data": self._on_data,
                    "on_end": self._on_end,
                },
            )
        except FormParserError:
            raise _malformed() from None

    @property
    def fields(self) -> list[tuple[str, str]]:
        try:
            return [(name.decode(), value.decode()) for name, value in self._fields]
        except UnicodeDecodeError:
            raise InvalidInput(
                "invalid_form", "A form field is not UTF-8 text; only the field called file may hold a file."
            ) from None

    def write(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise _malformed() from None

    def check_complete(self) -> None:
        """A form that stops short would otherwise train on part of a file."""
        if not self._has_ended:
            raise _malformed()

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_lines += data[start:end].lower()

    def _on_header_text(self, data: bytes, start: int, end: int) -> None:
        self._header_lines += data[start:end]

    def _on_part(self) -> None:
        self._count(len(self._header_lines) + 1)
        disposition, content_type = map(self._parameters_of, (b"content-disposition", b"content-type"))
        self._header_lines.clear()
        self._in_file = disposition.get(b"name") == b"file"
        if not self._in_file:
            self._fields.append((disposition.get(b"name", b""), bytearray()))
        elif self.has_file:
            raise given_twice("file")
        else:
            self.has_file = True
            self.charset = content_type.get(b"charset", b"").decode("latin-1")
            self.file_name = disposition.get(b"filename", b"").decode(errors="replace") or None

    def _parameters_of(self, header: bytes) -> dict[bytes, bytes]:
        line = next((line for line in self._header_lines.splitlines() if line.startswith(header)), b"")
        return parse_options_header(bytes(line))[1]

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if not self._in_file:
            self._count(end - start)
            self._fields[-1][1].extend(data[start:end])
        elif self._file.tell() + end - start > self._max_file_bytes:
            raise too_large(self._max_file_bytes)
        else:
            self._file.write(data[start:end])

    def _on_end(self) -> None:
        self._has_ended = True

    def _count(self, size: int) -> None:
        self._field_bytes += size
        if self._field_bytes > MAX_FIELD_BYTES:
            raise TooLarge(
                "too_large", "The form's options exceed 1 MiB; send the rows in the field called file."
            )


def _malformed() -> InvalidInput:
    return InvalidInput("invalid_form", "The multipart body is malformed or cut short; send it again.")
