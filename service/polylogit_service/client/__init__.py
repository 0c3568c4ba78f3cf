"""A Python client of the service. It loads none of the server's code."""

from polylogit_service.client.client import Client
from polylogit_service.client.connection import ServiceError, Unreachable

__all__ = ["Client", "ServiceError", "Unreachable"]
