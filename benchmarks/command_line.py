"""How soon the command answers, beside an earlier version, and what `predict -o` costs as a file grows.

python -m benchmarks.command_line [FOLDER]    # an earlier source tree; by default it is taken from git
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

from tests.calls import ok, upload
from tests.servers import Server

ROOT = Path(__file__).parents[1]
CUSTOMERS = ROOT / "examples" / "customers.csv"
EARLIER = "77f762e"
ROUNDS = 15
# The kernel's own peak: that of getrusage would include the process that this one was forked from.
PROGRAM = """
import atexit, sys
atexit.register(lambda: sys.stderr.writelines(line for line in open("/proc/self/status") if "VmHWM" in line))
from polylogit_service.cli import main
main()
"""


def run(tree, *arguments):
    """The seconds that the command takes, and its peak memory in MiB."""
    env = os.environ | {"PYTHONPATH": f"{tree}/core{os.pathsep}{tree}/service"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", PROGRAM, *arguments], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started, int(done.stderr.split()[-2]) / 1024


def earlier_tree(folder):
    archive = subprocess.check_output(["git", "archive", EARLIER, "core", "service"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def start_up(earlier, commands):
    print("| Command | Now | Earlier | Ratio |\n|---|--:|--:|--:|")
    for name, arguments in commands.items():
        rounds = [[run(tree, *arguments)[0] for tree in (ROOT, earlier)] for _ in range(1 + ROUNDS)]
        now, before = map(median, zip(*rounds[1:], strict=True))  # the first round compiles
        print(f"| {name} | {now:.2f} s | {before:.2f} s | {now / before:.2f} |", flush=True)


def large_files(folder, model_id, places):
    print("\n| Rows | From and to | On | Seconds | Peak memory |\n|--:|---|---|--:|--:|")
    customers = pd.read_csv(CUSTOMERS)
    for copies in (300, 3000):
        frame = pd.concat([customers] * copies, ignore_index=True)
        frame.to_csv(folder / "rows.csv", index=False)
        frame.to_parquet(folder / "rows.parquet")
        for kind, where in zip(("csv", "parquet"), places, strict=True):
            flags = ["--keep", "customer_id", "--proba", "-o", folder / f"out.{kind}", *where]
            seconds, mib = run(ROOT, "predict", model_id, folder / f"rows.{kind}", *flags)
            print(f"| {len(frame):,} | {kind} | `{where[0]}` | {seconds:.1f} | {mib:.0f} MiB |", flush=True)


def main():
    with TemporaryDirectory() as name, Server(folder := Path(name)) as server:
        model_id = ok(upload(server.client, "/train", CUSTOMERS, target="churned"), 201)["model_id"]
        (row := folder / "row.csv").write_text("\n".join(CUSTOMERS.read_text().splitlines()[:2]))
        commands = {"`--help`": ["--help"], "One row": ["predict", model_id, row, "--url", server.url]}
        start_up(sys.argv[1] if sys.argv[1:] else earlier_tree(folder), commands)
        large_files(folder, model_id, [("--store", server.store), ("--url", server.url)])


if __name__ == "__main__":
    main()
