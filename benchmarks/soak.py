"""Training, predictions, large files, stalled and vanishing clients at once, within 2 GiB. Needs Linux.

The server is given the cap as `memory_bytes` and has to keep to it. The kernel does not enforce it here:
the memory of all the server's processes is added up fifty times a second instead.
"""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
import psutil

from benchmarks.soak_clients import Clients
from polylogit_service.jobs.process import PROGRAM
from tests.servers import Server, is_gone, wait_until

CAP_MIB = 2048
VISITS = [name for name in vars(Clients) if not name.startswith("_")]
LONGEST_WAIT = 1.0  # seconds, for a row of JSON
MOST_GROWTH = 1.1


def keep_visiting(clients, name, until):
    while time.monotonic() < until:
        try:
            getattr(clients, name)()
        except Exception as error:
            clients.outcomes[name, repr(error), False] += 1
            time.sleep(1)


def resident_mib(processes):
    """Each one's own pages, and once the pages of files, which they share."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found.append(process.memory_info())
    return (sum(each.rss - each.shared for each in found) + max(each.shared for each in found)) / 2**20


def largest_idle_mib(root):
    """Training and serving processes come and go with their work, so they are compared at rest."""
    pooled = [child for child in root.children(recursive=True) if PROGRAM in child.cmdline()]
    time.sleep(3)  # they free their memory after replying
    return max((resident_mib([process]) for process in pooled if not is_gone(process)), default=0)


def leftovers(server, workers):
    """Files with a name, and those without one that a worker still holds open."""
    named = [*server.temporary.iterdir(), *server.store.glob("partial/*"), *server.store.glob("claims/*")]
    held = []
    for link in (link for worker in workers for link in Path(f"/proc/{worker.pid}/fd").iterdir()):
        with suppress(FileNotFoundError):
            held.append(link.readlink())
    return named + [path for path in held if path.is_relative_to(server.temporary)]


def soak(server, seconds, stall_seconds):
    """The clients' records, and each check with its figure and whether it passed."""
    clients, root = Clients(server, stall_seconds), psutil.Process(server.process.pid)
    workers = [root, *(child for child in root.children() if PROGRAM not in child.cmdline())]
    for visit in (clients.training, clients.large_files, clients.large_replies):
        visit()  # alone, to see what such work leaves in a process the first time
    idle = largest_idle_mib(root)
    until = time.monotonic() + seconds
    threads = [Thread(target=keep_visiting, args=(clients, name, until)) for name in VISITS]
    for thread in threads:
        thread.start()
    samples, peak = [], 0
    while any(thread.is_alive() for thread in threads):
        peak = max(peak, resident_mib([root, *root.children(recursive=True)]))
        if time.monotonic() < until:
            samples.append(resident_mib(workers))
        time.sleep(0.02)
    with suppress(AssertionError):
        wait_until(lambda: not leftovers(server, workers), 10)

    # A leak raises the low points. The rest depends on which large request happens to be running.
    halves = np.array_split(samples[len(samples) // 5 :], 2)
    early, late = (np.percentile(half, 10) for half in halves)
    faults = sum(count for (_, _, was_due), count in clients.outcomes.items() if not was_due)
    logged, slowest = server.log.read_text().count("Traceback"), max(clients.waits["one row, JSON"])
    dead, left = sum(map(is_gone, workers)), leftovers(server, workers)
    return clients, {
        "Replies other than the one due, 500s included": (faults, not faults),
        "Tracebacks in the log": (logged, not logged),
        "Dead workers": (dead, not dead),
        "Leftover files": (len(left), not left),
        "Peak memory of all processes": (f"{peak:,.0f} MiB", peak < CAP_MIB),
        "The workers' memory at its low points, early and late": _growth(early, late),
        "The largest idle training or serving process, before and after": _growth(
            idle, largest_idle_mib(root)
        ),
        "Longest wait for one row of JSON": (f"{slowest:.2f} s", slowest < LONGEST_WAIT),
    }


def _growth(early, late):
    return f"{early:,.0f} and {late:,.0f} MiB", late <= MOST_GROWTH * early


def report(clients, checks):
    print("| Request | Outcome | Times | Median | Longest |\n|---|---|--:|--:|--:|")
    for (name, status, was_due), count in sorted(clients.outcomes.items(), key=str):
        waits = clients.waits.get(name)
        times = f"{np.median(waits):.3f} s | {max(waits):.2f} s" if waits else "|"
        print(f"| {name} | {status}{'' if was_due else ' FAILED'} | {count:,} | {times} |")
    print("\n| Check | Result |\n|---|--:|")
    for name, (figure, passed) in checks.items():
        print(f"| {name} | {figure}{'' if passed else ' FAILED'} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="less also shortens stall_seconds")
    parser.add_argument("--workers", type=int, default=1)
    given = parser.parse_args()
    stall_seconds = min(60, given.seconds / 5)
    settings = {"memory_bytes": CAP_MIB * 2**20, "workers": given.workers, "stall_seconds": stall_seconds}
    with TemporaryDirectory() as folder, Server(folder, **settings) as server:
        clients, checks = soak(server, given.seconds, stall_seconds)
        report(clients, checks)
        if not all(passed for _, passed in checks.values()):
            sys.exit(f"The soak failed. The server's log ends:\n{server.log.read_text()[-4000:]}")


if __name__ == "__main__":
    main()
