"""Small matrices are quicker on one thread: numpy and scipy each have a pool, and the two spin against each other."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController

_THREADED_FROM_CELLS = 2**24


def threads_for(cells: int) -> AbstractContextManager[object]:
    """Limits BLAS to one thread unless rows × terms is large."""
    return nullcontext() if cells >= _THREADED_FROM_CELLS else _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # the controller only knows the libraries that are loaded
    return ThreadpoolController()
