"""Trainings that are waited for and trainings that are not, on one pool and one store."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, Self

from polylogit.model import Model
from polylogit_service.errors import Conflict, StoreUnavailable
from polylogit_service.jobs.job import RunningJob, unsave
from polylogit_service.jobs.pool import Pool, Work
from polylogit_service.jobs.spool import Spool, sweep_spools
from polylogit_service.store import JobRecord, Store, StoredModel, in_store_thread

logger = logging.getLogger(__name__)

_SWEEP_EVERY = 60.0  # seconds
_LAST_WORDS = 3.0  # seconds that jobs get at shutdown to record their outcome


class Jobs:
    """Use it with `async with`. Finished jobs are kept for `keep_for` seconds."""

    def __init__(self, store: Store, pool: Pool, *, keep_for: float) -> None:
        self.pool = pool
        self._store = store
        self._keep_for = keep_for
        self._own: dict[str, RunningJob] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._sweeper = asyncio.create_task(self._sweep_for_ever())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sweeper.cancel()
        await self.pool.close()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_LAST_WORDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)  # they still have uploads to remove

    async def train(self, work: Work[Model]) -> StoredModel:
        """Fit, store and return. If the caller is cancelled, so is the fit, and nothing stays stored."""
        model = await self.pool.submit(work)
        saving = in_store_thread(self._store.save, model)
        try:
            return await asyncio.shield(saving)
        except asyncio.CancelledError:
            self._spawn(self._unsave(saving))
            raise

    async def submit(self, work: Work[Model], spool: Spool | None = None) -> JobRecord:
        """The same without the wait. It returns once every replica can see the job, which takes the spool."""
        job = RunningJob(self._store, self.pool, work)
        record = job.record
        try:
            await in_store_thread(self._store.jobs.update, record)
        except BaseException:
            job.fit.cancel()
            raise
        self._own[record.job_id] = job
        task = self._spawn(job.see_through(spool.hand_over() if spool else ExitStack()))
        task.add_done_callback(lambda _: self._own.pop(record.job_id))
        return record

    async def get(self, job_id: str) -> JobRecord:
        job = self._own.get(job_id)
        if job is None:
            return await in_store_thread(self._store.jobs.get, job_id)
        with suppress(StoreUnavailable):
            if await in_store_thread(self._store.jobs.is_finished, job_id):
                return await in_store_thread(self._store.jobs.get, job_id)
        return job.record

    async def cancel(self, job_id: str) -> JobRecord:
        """Cancel a job on any worker or replica. One that has succeeded or failed is a Conflict."""
        record = await self.get(job_id)
        if not record.finished:
            record = await in_store_thread(self._store.jobs.finish, replace(record, status="cancelled"))
        if record.status != "cancelled":
            raise Conflict(
                "job_finished", f"Job {job_id} has already {record.status}; there is nothing to stop."
            )
        if job := self._own.get(job_id):
            job.fit.cancel()
            await asyncio.wait([job.fit])  # so that its place is free when the caller hears back
        return record

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _unsave(self, saving: asyncio.Future[StoredModel]) -> None:
        with suppress(StoreUnavailable):
            await unsave(self._store, (await saving).model_id)

    async def _sweep_for_ever(self) -> None:
        while True:
            await in_store_thread(self._sweep)
            await asyncio.sleep(min(_SWEEP_EVERY, self._keep_for))

    def _sweep(self) -> None:
        sweep_spools()
        try:
            self._store.sweep()
            self._store.jobs.expire(self._keep_for)
        except StoreUnavailable as error:
            logger.warning("Could not tidy the store: %s", error)
