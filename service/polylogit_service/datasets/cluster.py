"""An executor that runs each partition as a task on a dask.distributed cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from polylogit.table.blocks import Executor
from polylogit_service.errors import StoreUnavailable, WorkerLost, missing_extra

_CONNECT_SECONDS = 5


@contextmanager
def on_cluster(address: str) -> Iterator[Executor]:
    """The scheduler reruns a lost worker's tasks, and drops all of them when this process goes away."""
    try:
        from distributed import Client, KilledWorker
    except ModuleNotFoundError:
        raise missing_extra("dask", "Training on a Dask cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError as error:
        raise _unavailable() from error
    with client:
        try:
            yield partial(_map, client)
        except KilledWorker as error:
            raise WorkerLost(
                "worker_lost", "One partition ended several Dask workers in a row; give them more memory."
            ) from error
        except (CancelledError, ConnectionError) as error:
            raise _unavailable() from error


def _map(client: Any, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    # Bound into partials, items are opaque to Dask, which would search tuples for tasks and keys.
    futures = client.map(_call, [partial(function, item) for item in items], pure=False)
    futures.reverse()
    while futures:  # each result is released as soon as it is taken
        yield futures.pop().result()


def _call(task: Callable[[], Any]) -> Any:
    return task()


def _unavailable() -> StoreUnavailable:
    return StoreUnavailable(
        "cluster_unavailable", "The Dask scheduler does not answer; check its address, then try again."
    )
