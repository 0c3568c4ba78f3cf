"""Functions for pool processes to run."""

import errno
import os
import time

from polylogit.errors import InvalidInput, Place


def own_pid(progress):
    return os.getpid()


def surroundings(progress):
    import numpy  # noqa: F401  (loads BLAS)
    from threadpoolctl import threadpool_info

    return {pool["num_threads"] for pool in threadpool_info()}, os.nice(0)


def echo(value, progress):
    print("stray output must not disturb the reply")
    return value


def for_ever(progress):
    progress(str(os.getpid()), 0.5)
    time.sleep(3600)


def refuse(progress):
    raise InvalidInput("bad_cell", "A cell is bad.", [Place("row 3", "not a number")])


def crash(cell, progress):
    return float(cell)


def exhaust_memory(progress):
    return bytearray(2**60)


def small_fit(progress):
    import polylogit

    return polylogit.fit([[0], [1], [2], [3]], [0, 1, 0, 1], degree=1, C=1)


def fill_disk(progress):
    raise OSError(errno.ENOSPC, "No space left on device")


def spin(rows, seconds, progress):
    """Burns CPU time. `rows` only gives the work a size."""
    until = time.process_time() + seconds
    while time.process_time() < until:
        pass
    return len(rows)


def allocate(n_bytes, progress):
    return len(bytes(n_bytes))


def hold(mib, *, progress):
    held = b"x" * (mib * 2**20)
    time.sleep(600)
    return len(held)
