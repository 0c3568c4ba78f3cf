"""A bounded pool of processes with a bounded queue. Ending one piece of work never touches another."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from polylogit_service.errors import FitTimedOut, QueueFull, ShuttingDown, WorkerLost
from polylogit_service.jobs.process import Process

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Work(Protocol[T_co]):
    """A picklable function, such as a `functools.partial`. It reports a stage's name and a fraction done."""

    def __call__(self, *, progress: Callable[[str, float], None]) -> T_co: ...


class Pool:
    """Processes start on first need, get `threads` BLAS threads, and end when idle for `idle_limit`."""

    def __init__(
        self, *, size: int, queue_size: int, threads: int, time_limit: float, idle_limit: float
    ) -> None:
        self._capacity = size + queue_size
        self._threads = threads
        self._time_limit = time_limit
        self._idle_limit = idle_limit
        self._slots = asyncio.Semaphore(size)
        self._admitted: set[asyncio.Task[Any]] = set()
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._busy: set[Process] = set()
        self._closed = False

    @property
    def running(self) -> int:
        return len(self._busy)

    @property
    def queued(self) -> int:
        return len(self._admitted) - self.running

    def check_room(self) -> None:
        """Raise what `submit` would, so that an upload can be refused before it is read."""
        self._check_open()
        if len(self._admitted) >= self._capacity:
            raise QueueFull(
                "queue_full", f"{self._capacity} large requests are under way or waiting; try again soon."
            )

    def submit(
        self, work: Work[T], progress: Callable[[str, float], None] = lambda stage, fraction: None
    ) -> asyncio.Task[T]:
        """Queue the work. Cancelling the task, or a task that awaits it, kills its process."""
        self.check_room()
        task = asyncio.create_task(self._run(work, progress))
        self._admitted.add(task)
        task.add_done_callback(self._admitted.discard)
        return task

    async def close(self) -> None:
        """End all work, running or queued, with ShuttingDown."""
        self._closed = True
        for process in self._busy:
            process.kill()
        if self._admitted:
            await asyncio.wait(self._admitted)
        while self._idle:
            await _release(self._wake())

    async def _run(self, work: Work[T], progress: Callable[[str, float], None]) -> T:
        async with self._slots:
            process = self._take()
            self._busy.add(process)
            try:
                progress("starting", 0.0)
                kind, value = await self._within_limit(process, work, progress)
            except BaseException:
                await _release(process)
                raise
            finally:
                self._busy.remove(process)
            loop = asyncio.get_running_loop()
            self._idle[process] = loop.call_later(self._idle_limit, self._retire, process)
        if kind == "error":
            raise value
        result: T = value
        return result

    def _take(self) -> Process:
        self._check_open()
        while self._idle:
            if (process := self._wake()).alive:
                return process
            _release(process)
        return Process(self._threads)

    def _wake(self) -> Process:
        """The process that was used last, so that spare ones run out their time."""
        process, retirement = self._idle.popitem()
        retirement.cancel()
        return process

    def _retire(self, process: Process) -> None:
        del self._idle[process]
        _release(process)

    async def _within_limit(
        self, process: Process, work: Work[T], progress: Callable[[str, float], None]
    ) -> tuple[str, Any]:
        try:
            async with asyncio.timeout(self._time_limit):
                return await process.run(work, progress)
        except TimeoutError:
            raise FitTimedOut(
                "fit_timed_out",
                f"The work passed the limit of {self._time_limit:g} seconds; "
                "use fewer rows or a fixed, lower degree, or raise the limit.",
            ) from None
        except WorkerLost:
            self._check_open()
            raise

    def _check_open(self) -> None:
        if self._closed:
            raise ShuttingDown("shutting_down", "The server is shutting down; send the request again.")


def _release(process: Process) -> asyncio.Future[None]:
    process.kill()
    # In a thread, because a process that holds gigabytes takes a while to go.
    return asyncio.shield(asyncio.get_running_loop().run_in_executor(None, process.release))
