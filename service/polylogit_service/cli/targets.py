"""What a command works on: a server (`--url`) or, in this process, a store (`--store`)."""

import os
import sys
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING

from typer import BadParameter

if TYPE_CHECKING:
    from polylogit_service.cli.local import LocalService
    from polylogit_service.client import Client
    from polylogit_service.client.connection import Connection


def open_service(
    store: str | None, url: str | None, *, create: bool = False
) -> "AbstractContextManager[Client | LocalService]":
    """The client's methods, with their typed replies."""
    if url is None:
        return _local(store, create)
    _prepare_remote(store)
    from polylogit_service.client import Client

    return Client(url, _key())


def open_routes(store: str | None, url: str | None) -> "AbstractContextManager[Connection | LocalService]":
    """Only `ask`, which gives the bytes of a route's reply and is much quicker to import."""
    if url is None:
        return _local(store, create=False)
    _prepare_remote(store)
    from polylogit_service.client.connection import Connection

    return closing(Connection(url, _key()))


def _local(store: str | None, create: bool) -> "AbstractContextManager[LocalService]":
    from polylogit_service.cli.local import LocalService

    return nullcontext(LocalService(store, create))


def _prepare_remote(store: str | None) -> None:
    if store is not None:
        raise BadParameter("give --store or --url, not both")
    # httpx does without its own command line, whose import would add a quarter to a prediction's time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def _key() -> str | None:
    return os.environ.get("POLYLOGIT_API_KEY") or os.environ.get("POLYLOGIT_PREDICT_KEY")
