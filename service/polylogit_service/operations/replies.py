"""Replies as plain values and as JSON."""

import json
from dataclasses import fields, is_dataclass
from typing import Any, TypeAlias

import orjson

from polylogit.errors import LimitExceeded, PolylogitError
from polylogit_service.schemas.base import wire_name
from polylogit_service.settings import Settings
from polylogit_service.store import JobError

# Long runs of numbers stay numpy arrays, which `encode` writes without making a Python float of each.
Reply: TypeAlias = dict[str, Any]


def plain(value: Any) -> Any:
    """The core's dataclasses and tuples as dicts and lists, under the names that clients see."""
    if isinstance(value, (tuple, list)):
        return list(map(plain, value))
    if is_dataclass(value):
        return {wire_name(field.name): plain(getattr(value, field.name)) for field in fields(value)}
    return value


def failure(error: PolylogitError | JobError) -> Reply:
    return {"code": error.code, "detail": error.message, "errors": plain(error.places)}


def encode(reply: Reply) -> bytes:
    try:
        return orjson.dumps(reply, default=_listed, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError:  # a label may be an integer of more than 64 bits
        return json.dumps(reply, default=_listed).encode()


def _listed(array: Any) -> Any:
    return array.tolist()


def check_size(numbers: int, settings: Settings, remedy: str = "send fewer rows at a time") -> None:
    if numbers > settings.max_reply_numbers:
        raise LimitExceeded(
            "reply_too_large",
            f"The reply would hold {numbers:,} numbers and the limit is {settings.max_reply_numbers:,}; "
            f"{remedy}.",
        )
