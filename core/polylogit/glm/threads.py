"""BLAS threads. numpy and scipy each have a pool, and on narrow matrices the two only slow each other."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController

THREADED_FROM_TERMS = 1_000

_lock = threading.Lock()
_fits: list[ExitStack] = []


@contextmanager
def one_thread() -> Iterator[None]:
    """Limits BLAS to one thread for a fit that runs alone, in the main thread.

    The setting is the whole process's. So a fit in another thread leaves it alone, and lifts this limit.
    """
    limit = ExitStack()
    with _lock:
        for other in _fits:
            other.close()
        if not _fits and threading.current_thread() is threading.main_thread():
            limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _fits.append(limit)
    try:
        yield
    finally:
        with _lock:
            _fits.remove(limit)
            limit.close()


@cache
def _controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # the controller only knows the libraries that are loaded
    return ThreadpoolController()
