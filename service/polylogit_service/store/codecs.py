"""Building blocks that turn the core's values into built-in types and back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Codec:
    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]


def _scalar(value: object) -> object:
    plain = value.item() if isinstance(value, np.generic) else value
    if plain is not None and type(plain) not in (str, bool, int, float):
        raise TypeError(f"{type(plain).__name__} is not a plain value")
    return plain


# Values are checked on their way in only: the checksum vouches for what comes back.
SCALAR = Codec(_scalar, lambda plain: plain)
LIST = Codec(lambda items: list(map(_scalar, items)), tuple)
ARRAY = Codec(lambda array: array.tolist(), lambda lists: np.array(lists, dtype=np.float64))


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else codec.dump(value),
        lambda value: None if value is None else codec.load(value),
    )


def sequence(codec: Codec) -> Codec:
    return Codec(lambda items: list(map(codec.dump, items)), lambda items: tuple(map(codec.load, items)))


def _mapping_or_scalar(value: object) -> object:
    if isinstance(value, Mapping):
        return {_scalar(key): _scalar(item) for key, item in value.items()}
    return _scalar(value)


MAPPING_OR_SCALAR = Codec(_mapping_or_scalar, _mapping_or_scalar)


def record(build: Callable[..., object], scalars: str = "", **others: Codec) -> Codec:
    """An object as a dict of exactly these fields: the space-separated `scalars`, and the `others`."""
    fields = dict.fromkeys(scalars.split(), SCALAR) | others
    return Codec(
        lambda value: {name: codec.dump(getattr(value, name)) for name, codec in fields.items()},
        lambda plain: build(**{name: codec.load(plain[name]) for name, codec in fields.items()}),
    )


def by_type(**codecs: Codec) -> Codec:
    """One of several records, told apart by their field `type`."""
    return Codec(
        lambda value: codecs[value.type].dump(value), lambda plain: codecs[plain["type"]].load(plain)
    )
