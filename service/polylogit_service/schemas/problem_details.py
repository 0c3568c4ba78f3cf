"""An error, as RFC 9457 lays it out."""

from polylogit.errors import Place
from polylogit_service.schemas.base import ReplySchema


class Failure(ReplySchema):
    code: str
    """Stable: the thing to match on."""
    detail: str
    """The cause and the remedy."""
    errors: list[Place]
    """Up to 20 places in the request."""


class ProblemDetails(Failure):
    type: str
    title: str
    status: int
