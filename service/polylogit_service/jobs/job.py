"""One training that nobody waits for, from the queue to an outcome in the store."""

import asyncio
import logging
from contextlib import ExitStack, suppress
from dataclasses import replace
from time import monotonic
from typing import Any

from polylogit.errors import PolylogitError
from polylogit.model import Model
from polylogit_service.errors import StoreUnavailable
from polylogit_service.jobs.pool import Pool, Work
from polylogit_service.store import JobError, JobRecord, Store, in_store_thread

logger = logging.getLogger(__name__)

# In seconds: how often progress is published and cancellation looked for, and the longest silence.
_TICK = 0.5
_HEARTBEAT = 2.0

_INTERNAL = JobError("internal_error", "Training failed unexpectedly; the server's log has the details.")


class RunningJob:
    """`record` is the owner's view, which is ahead of the store's."""

    def __init__(self, store: Store, pool: Pool, work: Work[Model]) -> None:
        self.record = JobRecord()
        self._store = store
        self.fit = pool.submit(work, self._on_progress, in_turn=True)

    async def see_through(self, upload: ExitStack) -> None:
        with upload:
            await self._watch(self.fit)
        if not self.fit.cancelled():  # if it was, someone else has written the outcome
            await self._watch(saving := asyncio.create_task(self._outcome()))  # a busy bucket takes a while
            await self._publish(saving.result())

    def _on_progress(self, stage: str, fraction: float) -> None:
        self.record = replace(self.record, status="running", stage=stage, progress=fraction)

    async def _watch(self, step: asyncio.Task[Any]) -> None:
        """Until the step is over, show signs of life, and end the fit if an outcome appears."""
        published, published_at = None, monotonic()
        while not (await asyncio.wait([step], timeout=_TICK))[0]:
            with suppress(StoreUnavailable):  # the fit goes on, for the store may be back in time
                if await in_store_thread(self._store.jobs.is_finished, self.record.job_id):
                    self.fit.cancel()
                elif (record := self.record) != published or monotonic() - published_at > _HEARTBEAT:
                    await in_store_thread(self._store.jobs.update, record)
                    published, published_at = record, monotonic()

    async def _outcome(self) -> JobRecord:
        try:
            stored = await in_store_thread(self._store.save, self.fit.result())
        except PolylogitError as error:
            return replace(self.record, status="failed", error=JobError.of(error))
        except Exception:
            logger.exception("Job %s failed", self.record.job_id)
            return replace(self.record, status="failed", error=_INTERNAL)
        return replace(self.record, status="succeeded", stage=None, progress=1.0, model_id=stored.model_id)

    async def _publish(self, outcome: JobRecord) -> None:
        if outcome.error:
            self.record = outcome  # so that this server can tell why, even if the store takes no more
        while True:
            with suppress(StoreUnavailable):
                standing = await in_store_thread(self._store.jobs.finish, outcome)
                if outcome.model_id and standing.model_id != outcome.model_id:  # cancelled at the last moment
                    await unsave(self._store, outcome.model_id)
                return
            await asyncio.sleep(_HEARTBEAT)


async def unsave(store: Store, model_id: str) -> None:
    """Take back a model that nobody was told of."""
    try:
        await in_store_thread(store.delete, model_id)
    except PolylogitError as error:
        logger.warning("Model %s of a cancelled training stays stored: %s", model_id, error)
