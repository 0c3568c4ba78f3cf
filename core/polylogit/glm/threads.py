"""BLAS threads. numpy and scipy each have a pool, and on narrow matrices the two only slow each other."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController

THREADED_FROM_TERMS = 1_000


def one_thread() -> AbstractContextManager[object]:
    limiter: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limiter


@cache
def _controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # the controller only knows the libraries that are loaded
    return ThreadpoolController()
