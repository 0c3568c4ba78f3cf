"""Whether training slows predictions down, and whether a million predictions leave memory behind."""

import argparse
import io
import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np

from benchmarks.load import CONNECTIONS, MOST_STOLEN_SECONDS, Call, load, resident_mib
from polylogit_service.settings import Settings
from tests.servers import Server, wait_until

LOADS_PER_ROUND = 10


def training_file(n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 10))
    y = X[:, 0] * X[:, 1] + X[:, 2] ** 2 + random.logistic(size=n_rows) > 1
    file = io.BytesIO()
    np.savetxt(file, np.column_stack([X, y]), fmt="%.6g", delimiter=",")
    return file.getvalue()


def train(server, file, **options):
    reply = server.client.post("/train", params={"target": "x10", **options}, files={"file": file})
    return reply.raise_for_status().json()["model_id"]


@contextmanager
def saturated(server, file):
    """Keeps every training process busy with uploads and searches, and one more waiting."""
    n_clients = Settings().training_processes + 1
    stop, trained = Event(), []

    def keep_training():
        while not stop.is_set():
            trained.append(train(server, file))

    with ThreadPoolExecutor(n_clients) as threads:
        clients = [threads.submit(keep_training) for _ in range(n_clients)]
        try:
            wait_until(lambda: trained or any(client.done() for client in clients), seconds=600)
            yield
        finally:
            stop.set()
    for client in clients:
        client.result()


@contextmanager
def spinning():
    """The control: plain loops in the pool's place, which show what the machine itself does to a p99."""
    command = ["nice", sys.executable, "-c", "while True: pass"]
    loops = [subprocess.Popen(command) for _ in range(Settings().training_processes)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def latency(server, call, file, rounds, seconds):
    states = {
        "idle": nullcontext,
        "pool saturated": partial(saturated, server, file),
        "plain loops": spinning,
    }
    loads = {name: [] for name in states}
    for _ in range(rounds):
        for name, state in states.items():
            with state():
                loads[name] += [load(server.url, call, seconds) for _ in range(LOADS_PER_ROUND)]
    print(f"One-row /predict at {CONNECTIONS} connections: medians of loads of {seconds} s.\n")
    print("| loads | meanwhile | count | requests a second | p99, ms | ÷ idle |\n|---|---|--:|--:|--:|--:|")
    for title, most_stolen in [("all", math.inf), ("with no stolen time", MOST_STOLEN_SECONDS)]:
        kept = {
            name: [run for run in runs if run.stolen_seconds < most_stolen] for name, runs in loads.items()
        }
        p99 = {name: median([run.p99 for run in runs] or [math.nan]) for name, runs in kept.items()}
        for name, runs in kept.items():
            rate = median([run.rate for run in runs] or [math.nan])
            figures = f"{len(runs)} | {rate:,.0f} | {p99[name] * 1000:.1f} | {p99[name] / p99['idle']:.1f}"
            print(f"| {title} | {name} | {figures} |")


def memory(server, call, n_predictions, seconds):
    print("\n| one-row requests | resident memory of all processes, MiB | ratio |\n|--:|--:|--:|")
    done, first = 0, resident_mib(server.process.pid)
    while done < n_predictions:
        done += load(server.url, call, seconds).requests
        now = resident_mib(server.process.pid)
        print(f"| {done:,} | {now:.1f} | {now / first:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1, help="of each load")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=100_000, help="in each training file")
    parser.add_argument("--predictions", type=int, default=1_000_000)
    options = parser.parse_args()
    file = training_file(options.rows)
    with TemporaryDirectory() as folder, Server(folder) as server:
        model_id = train(server, file, degree=2, C=1)
        call = Call("/predict", json.dumps({"model_id": model_id, "X": [[0.5] * 10]}).encode())
        load(server.url, call, 1)  # warm up
        latency(server, call, file, options.rounds, options.seconds)
        memory(server, call, options.predictions, 20 * options.seconds)
