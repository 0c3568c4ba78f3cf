"""The program of a pool process: take a function, run it, send back what came of it, and repeat."""

import os
import pickle
import signal
import socket
import struct
import sys
import threading
import traceback

from polylogit.errors import PolylogitError
from polylogit_service.allocator import reuse_freed_memory
from polylogit_service.errors import WorkerLost, disk_full, is_no_room

LENGTH = struct.Struct("!Q")


def frame(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(body)) + body


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # Ctrl-C and systemd signal us too, but the server decides
        signal.signal(stop, signal.SIG_IGN)
    reuse_freed_memory()
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with socket.socket(fileno=int(sys.argv[1])) as channel, channel.makefile("rb") as incoming:
        while header := incoming.read(LENGTH.size):
            channel.sendall(_run(incoming.read(*LENGTH.unpack(header)), channel))


def _run(request: bytes, channel: socket.socket) -> bytes:
    def progress(stage: str, fraction: float) -> None:
        channel.sendall(frame(("progress", (stage, float(fraction)))))

    try:
        return frame(("result", pickle.loads(request)(progress=progress)))
    except PolylogitError as error:
        return frame(("error", error))
    except MemoryError:
        return frame(("error", out_of_memory()))
    except Exception as error:
        if is_no_room(error):
            return frame(("error", disk_full()))
        # This goes to the log, so it leaves out the error's message, which may quote a row.
        fault = RuntimeError(f"{type(error).__name__} in a pool process")
        fault.add_note("".join([*traceback.format_tb(error.__traceback__), type(error).__name__]))
        return frame(("error", fault))


def out_of_memory() -> WorkerLost:
    return WorkerLost(
        "worker_lost",
        "The worker process died, most likely out of memory; use fewer rows, columns or a lower degree.",
    )


def _die_with_parent() -> None:
    """Standard input is a pipe that nothing is written to, so it ends when the server does, however."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
