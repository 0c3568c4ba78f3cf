"""Where a file's bytes come from."""

import codecs
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Protocol

from polylogit.errors import InvalidInput, quote


class Source(Protocol):
    @property
    def size(self) -> int: ...

    def read(self, start: int, stop: int) -> bytes: ...

    def on_disk(self, *spans: tuple[int, int]) -> AbstractContextManager[IO[bytes]]:
        """An open file of the same size, in which at least these byte ranges are present."""


@dataclass(frozen=True)
class LocalFile:
    path: Path

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def read(self, start: int, stop: int) -> bytes:
        with self.on_disk() as file:
            file.seek(start)
            return file.read(stop - start)

    def on_disk(self, *spans: tuple[int, int]) -> AbstractContextManager[IO[bytes]]:
        return self.path.open("rb")


def path_of(file: IO[Any]) -> str:
    """A path to an open file, even an anonymous one, that DuckDB cannot mistake for a pattern."""
    file.seek(0)  # flushes, and on macOS the path shares the file's position
    return f"/dev/fd/{file.fileno()}"


@contextmanager
def in_utf8(source: LocalFile, charset: str | None) -> Iterator[LocalFile]:
    """The file itself, or a copy in UTF-8 that not even a killed process leaves behind."""
    if charset is None or _codec(charset) == "utf-8":
        yield source
        return
    with TemporaryFile("w+", encoding="utf-8", newline="") as copy:
        try:
            with source.path.open(encoding=charset, newline="") as original:
                shutil.copyfileobj(original, copy)
        except (UnicodeError, LookupError):
            raise InvalidInput(
                "invalid_encoding",
                f"The file is not text in {quote(charset)}; name its real charset, or save it as UTF-8.",
            ) from None
        yield LocalFile(Path(path_of(copy)))


def _codec(charset: str) -> str:
    try:
        return codecs.lookup(charset).name
    except (LookupError, ValueError):
        raise InvalidInput(
            "invalid_encoding",
            f"There is no charset {quote(charset)}; use a name such as utf-8, utf-16 or windows-1252.",
        ) from None
