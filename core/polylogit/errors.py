"""What polylogit raises, what it warns of, and how both quote the user's data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

MAX_PLACES = 20
_MAX_QUOTED = 40


@dataclass(frozen=True)
class Notice:
    """A warning: the work was done, but the user should know this."""

    code: str
    message: str


@dataclass(frozen=True)
class Place:
    """One spot in the input that is wrong, such as `row 3, column 'Age'`."""

    location: str
    message: str


class PolylogitError(Exception):
    """The root of every error raised on purpose. `code` is stable; `message` gives cause and remedy."""

    def __init__(self, code: str, message: str, places: Iterable[Place] = ()) -> None:
        self.code = code
        self.message = message
        self.places = tuple(islice(places, MAX_PLACES))
        super().__init__(code, message, self.places)  # lets the error cross process boundaries

    def __str__(self) -> str:
        return self.message


class InvalidInput(PolylogitError, ValueError):
    """The rows or the options cannot be used as they are."""


class LimitExceeded(InvalidInput):
    """The work asked for is past a configured limit."""


class DamagedModel(PolylogitError):
    """A model's file cannot be trusted or understood."""


class DataWarning(UserWarning):
    """How a `Notice` about rows reaches a Python program."""


def without_effect(name: str, when: str) -> InvalidInput:
    return InvalidInput("option_without_effect", f"{name} has no effect {when}; leave it out.")


def quote(value: object) -> str:
    """A user's value, short and escaped, for use inside a message."""
    text = str(value)
    if len(text) > _MAX_QUOTED:
        text = text[:_MAX_QUOTED] + "…"
    return repr(text) if isinstance(value, str) else text


def listing(values: Sequence[object], most: int = 5) -> str:
    """The first few values, quoted, and a count of the rest."""
    shown = ", ".join(quote(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
