"""The program of a pool process: take a function, run it, send back what came of it, and repeat."""

import os
import pickle
import resource
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase
from typing import Any

from polylogit.errors import PolylogitError
from polylogit_service.allocator import release_free_memory
from polylogit_service.errors import WorkerLost, disk_full, is_no_room

_LARGE_WORK = 0.5  # seconds


def send(message: object, outgoing: BufferedIOBase) -> None:
    """Straight to the socket, so that neither side holds a large reply twice."""
    pickle.dump(message, outgoing, pickle.HIGHEST_PROTOCOL)
    outgoing.flush()


def main() -> None:
    descriptor, memory_limit = map(int, sys.argv[1:])
    for stop in (signal.SIGINT, signal.SIGTERM):  # Ctrl-C and systemd signal us too, but the server decides
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    if memory_limit:
        with suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
    with socket.socket(fileno=descriptor) as channel, suppress(EOFError, ConnectionError):
        incoming, outgoing = channel.makefile("rb"), channel.makefile("wb")
        while True:
            started = time.process_time()
            send(_run(*pickle.load(incoming), outgoing=outgoing), outgoing)
            if time.process_time() - started > _LARGE_WORK:  # an idle process should leave room for busy ones
                release_free_memory()


def _run(work: Callable[..., Any], cpu_seconds: float, *, outgoing: BufferedIOBase) -> tuple[str, Any]:
    def progress(stage: str, fraction: float) -> None:
        send(("progress", (stage, float(fraction))), outgoing)

    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # its signal ends the process, even inside a library
    try:
        return "result", work(progress=progress)
    except PolylogitError as error:
        return "error", error
    except MemoryError:
        return "error", out_of_memory()
    except Exception as error:
        if is_no_room(error):
            return "error", disk_full()
        # This goes to the log, so it leaves out the error's message, which may quote a row.
        fault = RuntimeError(f"{type(error).__name__} in a pool process")
        fault.add_note("".join([*traceback.format_tb(error.__traceback__), type(error).__name__]))
        return "error", fault
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def out_of_memory() -> WorkerLost:
    return WorkerLost(
        "worker_lost",
        "The worker process died, most likely out of memory; use fewer rows, columns or a lower degree.",
    )


def _die_with_parent() -> None:
    """Standard input is a pipe that nothing is written to, so it ends when the server does, however."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
