"""Asking whether the store can be reached, however many requests are stuck on it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from polylogit_service.errors import StoreUnavailable
from polylogit_service.store import Store

_PATIENCE = 3  # seconds


class Readiness:
    """Probes share one ping at a time, in a thread that nothing else uses."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "readiness")
        self._ping: asyncio.Task[StoreUnavailable | None] | None = None

    async def check(self) -> None:
        if self._ping is None or self._ping.done():
            self._ping = asyncio.create_task(self._failure())
        ping = self._ping
        await asyncio.wait([ping], timeout=_PATIENCE)
        if not ping.done():
            raise StoreUnavailable(
                "store_unavailable", f"The store has not answered within {_PATIENCE} seconds; try again soon."
            )
        if failure := ping.result():
            raise failure

    async def _failure(self) -> StoreUnavailable | None:
        """Returned and not raised, since every probe may have stopped waiting for it."""
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._store.ping)
        except StoreUnavailable as failure:
            return failure
        return None
