"""Load from wrk, which costs far less processor time than any Python client."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

import psutil

CONNECTIONS = 16
FREEZE_SECONDS = 0.08


@dataclass(frozen=True)
class Call:
    path: str
    body: bytes
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/json"})


@dataclass(frozen=True)
class Load:
    requests: int
    seconds: float
    p99: float
    failures: int
    machine_froze: bool

    @property
    def rate(self):
        return self.requests / self.seconds


def load(url, call, seconds):
    """Repeats the call for a whole number of seconds. Any failed request ends the benchmark."""
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs wrk; install it with your system's package manager.")
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=30s"]
    command += [f"--header={name}: {value}" for name, value in call.headers.items()]
    with NamedTemporaryFile(buffering=0) as body:
        body.write(call.body)
        command += ["--script", Path(__file__).with_suffix(".lua"), url + call.path, "--", body.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as wrk:
            froze = _longest_nap(wrk) > FREEZE_SECONDS
            result = Load(**json.loads(wrk.stdout.read().splitlines()[-1]), machine_froze=froze)
    assert result.requests and not result.failures, f"{url}{call.path}: {result}"
    return result


def steady_load(url, call, seconds):
    """A load during which the machine kept running.

    The host of a virtual machine may stop all of it for a tenth of a second, and then that is the p99.
    """
    for _ in range(20):
        if not (result := load(url, call, seconds)).machine_froze:
            return result
        print("The whole machine froze; repeating that load.", file=sys.stderr)
    sys.exit("The machine keeps freezing; use shorter loads.")


def _longest_nap(process):
    """This process only sleeps while the other runs, so it oversleeps only if everything stops."""
    longest = 0
    while process.poll() is None:
        started = time.perf_counter()
        time.sleep(0.01)
        longest = max(longest, time.perf_counter() - started)
    return longest


def resident_mib(pid):
    """The resident memory of a process and all its descendants."""
    root = psutil.Process(pid)
    return sum(process.memory_info().rss for process in [root, *root.children(recursive=True)]) / 2**20
