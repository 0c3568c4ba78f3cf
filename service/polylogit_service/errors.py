"""What the service raises beyond the core's errors. Each takes a stable code and a sentence."""

import errno

from polylogit.errors import InvalidInput, PolylogitError


class NotFound(PolylogitError):
    """There is no such model, alias, job or data set."""


class Conflict(PolylogitError):
    """The change would break something that is in use."""


class TooLarge(PolylogitError):
    """The upload is past its size limit."""


class RequestTimedOut(PolylogitError):
    """The client stopped sending in the middle of a request."""


class UnsupportedType(PolylogitError):
    """The upload is not in one of the forms that carry rows."""


class MissingExtra(PolylogitError):
    """The feature needs an optional dependency that is not installed."""


class StoreUnavailable(PolylogitError):
    """The store cannot be read or written just now."""


class StoreFull(StoreUnavailable):
    """The store, or the disk that holds uploads, has no room left."""


class QueueFull(PolylogitError):
    """Too many requests are waiting for a pool already."""


class FitTimedOut(PolylogitError):
    """Work in a pool ran past the time limit."""


class WorkerLost(PolylogitError):
    """A pool's process died, most often for lack of memory."""


class ShuttingDown(PolylogitError):
    """The server is stopping and gave the work up."""


def is_no_room(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def disk_full() -> StoreFull:
    return StoreFull("disk_full", "The server has no room for the rows; free some or point TMPDIR elsewhere.")


def dataset_changed() -> InvalidInput:
    return InvalidInput("dataset_changed", "The file changed or went away during the fit; train again.")


def missing_extra(extra: str, feature: str) -> MissingExtra:
    return MissingExtra(
        "missing_extra",
        f'{feature} needs the {extra} extra; run pip install ".[{extra}]" in the polylogit source folder.',
    )
