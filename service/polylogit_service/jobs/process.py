"""The server's handle on one pool process."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from polylogit_service.jobs.child import LENGTH, frame, out_of_memory

_PROGRAM = "from polylogit_service.jobs.child import main; main()"
_THREAD_CAPS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_NICENESS = 10  # predictions come first, yet a busy server still leaves a fit a tenth of a core


class Process:
    """A plain subprocess: multiprocessing would add a tracker process and import the server's main again."""

    def __init__(self, threads: int) -> None:
        self._channel, theirs = socket.socketpair()
        self._channel.setblocking(False)
        environment = os.environ | dict.fromkeys(_THREAD_CAPS, str(threads))
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._child.pid, os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS)
            # When memory runs out, Linux should take this process and spare the server.
            Path(f"/proc/{self._child.pid}/oom_score_adj").write_text("1000")

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    async def run(self, work: object, progress: Callable[[str, float], None]) -> tuple[str, Any]:
        """What came of the work: `("result", value)` or `("error", exception)`."""
        try:
            await asyncio.get_running_loop().sock_sendall(self._channel, frame(work))
            while True:
                kind, value = pickle.loads(await self._read(*LENGTH.unpack(await self._read(LENGTH.size))))
                if kind != "progress":
                    return kind, value
                progress(*value)
        except ConnectionError:
            raise out_of_memory() from None

    def kill(self) -> None:
        self._child.kill()

    def release(self) -> None:
        """Kill the process and wait until it is gone. This blocks."""
        with self._child, self._channel:
            self._child.kill()

    async def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            chunk = await asyncio.get_running_loop().sock_recv(self._channel, size - len(data))
            if not chunk:
                raise ConnectionResetError
            data += chunk
        return data
