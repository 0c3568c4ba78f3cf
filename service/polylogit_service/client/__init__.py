"""A Python client of the service. It loads none of the server's code."""

from typing import TYPE_CHECKING

from polylogit_service.client.connection import ServiceError, Unreachable

if TYPE_CHECKING:
    from polylogit_service.client.client import Client

__all__ = ["Client", "ServiceError", "Unreachable"]


def __getattr__(name: str) -> "type[Client]":
    """On first use, so that the command line gets a connection without the replies' schemas."""
    if name != "Client":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from polylogit_service.client.client import Client

    return Client
