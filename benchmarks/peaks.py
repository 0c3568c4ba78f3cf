"""The peak memory of a process and its descendants, on Linux."""

import re
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import psutil


def peak_mib(pid="self"):
    """The kernel's own high-water mark, which no brief spike escapes."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


@contextmanager
def peaks_of(pid):
    """Gives a map that ends up holding the peak of each process, also of those that exit meanwhile."""
    peaks, done = {}, Event()

    def look():
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(OSError):
                peaks[process.pid] = max(peaks.get(process.pid, 0), peak_mib(process.pid))

    def watch():
        while not done.wait(0.2):
            look()

    (watcher := Thread(target=watch)).start()
    try:
        yield peaks
        look()
    finally:
        done.set()
        watcher.join()
