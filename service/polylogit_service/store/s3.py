"""Blobs as objects in an S3 bucket. The endpoint, region and keys come from the usual AWS_* variables."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from obstore.exceptions import AlreadyExistsError, BaseError, GenericError
from obstore.store import S3Store

from polylogit_service.errors import StoreFull, StoreUnavailable

_OUT_OF_ROOM = ("507 Insufficient Storage", "QuotaExceeded")


class S3Blobs:
    def __init__(self, url: str) -> None:
        with _translated():
            self._bucket = S3Store.from_url(
                url,
                # Plain HTTP is used only where the operator's endpoint asks for it.
                client_options={"allow_http": True, "connect_timeout": "2s", "timeout": "5s"},
                # obstore would retry for three minutes, with a client waiting.
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=2)},
            )

    def read(self, key: str) -> bytes | None:
        with _translated(), suppress(FileNotFoundError):
            return bytes(self._bucket.get(key).bytes())
        return None

    def exists(self, key: str) -> bool:
        with _translated(), suppress(FileNotFoundError):
            self._bucket.head(key)
            return True
        return False

    def write(self, key: str, data: bytes) -> None:
        with _translated():
            self._bucket.put(key, data, use_multipart=False)

    def write_once(self, key: str, data: bytes) -> None:
        with _translated(), suppress(AlreadyExistsError):
            try:
                self._create(key, data)
            except GenericError:
                # A server may refuse by cutting the connection, and obstore never repeats a conditional put.
                if not self.exists(key):
                    self._create(key, data)

    def _create(self, key: str, data: bytes) -> None:
        self._bucket.put(key, data, mode="create")

    def delete(self, key: str) -> None:
        with _translated():
            self._bucket.delete(key)

    def names(self, folder: str, after: str = "") -> Iterator[str]:
        with _translated():
            for chunk in self._bucket.list(folder, offset=f"{folder}/{after}" if after else None):
                yield from (entry["path"].removeprefix(f"{folder}/") for entry in chunk)

    def ping(self) -> None:
        next(self.names("ping"), None)  # a listing, because a read cannot tell no bucket from no key


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        if any(sign in str(error) for sign in _OUT_OF_ROOM):
            raise StoreFull(
                "store_full", "The store's bucket is full; delete models or add space."
            ) from error
        raise StoreUnavailable(
            "store_unavailable",
            "The store's bucket cannot be used; try again, or check its name, endpoint and credentials.",
        ) from error
