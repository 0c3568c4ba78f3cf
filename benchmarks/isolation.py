"""Whether training slows predictions down, and whether a million predictions leave memory behind."""

import argparse
import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np

from benchmarks.load import CONNECTIONS, Call, load, resident_mib, steady_load
from polylogit_service.settings import Settings
from tests.servers import Server, wait_until

LOADS_PER_ROUND = 5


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


def latency(server, call, file, rounds, seconds):
    idle, busy = [], []
    for _ in range(rounds):
        idle += [steady_load(server.url, call, seconds) for _ in range(LOADS_PER_ROUND)]
        with saturated(server, file):
            busy += [steady_load(server.url, call, seconds) for _ in range(LOADS_PER_ROUND)]
    print(f"One-row /predict at {CONNECTIONS} connections, over {len(busy)} loads of {seconds} s each.\n")
    print("| | idle | training pool saturated | ratio |\n|---|--:|--:|--:|")
    for title, figure in [
        ("median p99, ms", lambda runs: median(run.p99 for run in runs) * 1000),
        ("worst p99, ms", lambda runs: max(run.p99 for run in runs) * 1000),
        ("requests a second", lambda runs: median(run.rate for run in runs)),
    ]:
        before, during = figure(idle), figure(busy)
        print(f"| {title} | {before:,.2f} | {during:,.2f} | {during / before:.2f} |")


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
