"""The little that the store needs from a disk or a bucket."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

T = TypeVar("T")

PARTIAL = "partial"  # the folder of short-lived blobs, such as files while they are written
OVERLAP = 8


class Blobs(Protocol):
    """Bytes under keys of the form `folder/name`. Callers check names; failures are StoreUnavailable.

    A write is all or nothing. Once it returns it survives a crash, and every other process sees it.
    """

    def read(self, key: str) -> bytes | None: ...

    def exists(self, key: str) -> bool: ...

    def write(self, key: str, data: bytes) -> None: ...

    def write_once(self, key: str, data: bytes) -> None:
        """Write unless the key exists. Of several writers at once, exactly one has an effect."""

    def delete(self, key: str) -> None:
        """Remove the key if it exists."""

    def names(self, folder: str, after: str = "") -> Iterator[str]:
        """The folder's names that sort after `after`, in order."""

    def ping(self) -> None:
        """Raise unless the location can be reached."""


def overlapped(function: Callable[[str], T], names: Iterable[str]) -> list[T]:
    """`function` of each name, several at a time, since each call to a bucket is mostly waiting."""
    with ThreadPoolExecutor(max_workers=OVERLAP) as threads:
        return list(threads.map(function, names))
