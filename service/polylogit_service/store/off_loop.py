"""Calling the store from an event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Not the loop's own threads: a bucket that hangs would hold them all, and uploads are written by those.
_THREADS = ThreadPoolExecutor(max_workers=32, thread_name_prefix="store")


def in_store_thread(function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(_THREADS, function, *arguments)
