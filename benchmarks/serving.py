"""Serving one degree-2 model beside MLServer: throughput, p99, time to the first prediction, idle memory."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks.load import CONNECTIONS, Call, compact, load, resident_mib, steady_load, tensor_call
from tests.servers import Server, free_port

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OTEL_SDK_DISABLED": "true"}
# MLServer is tried with each (parallel_workers, max_batch_size, max_batch_time), and races with its best.
PEER_SETTINGS = [(0, 16, 0.002), (0, 8, 0.001), (0, 16, 0.01), (0, 0, 0), (1, 16, 0.002)]
SETTLE_SECONDS = 3


@dataclass(frozen=True)
class Running:
    url: str
    pid: int
    seconds_to_answer: float


def polylogit(folder, X, y):
    """Stores the model, and gives the way to launch a server on it."""
    with Server(folder) as server:
        report = server.client.post("/train", json={"X": X.tolist(), "y": y.tolist(), "degree": 2, "C": 1})
        server.client.put("/aliases/model", json={"model_id": report.json()["model_id"]}).raise_for_status()
    program = Path(sys.executable).with_name("polylogit")
    return lambda port: [program, "serve", "--store", server.store, "--port", str(port)]


def mlserver(program, folder, pipeline, workers, batch_size, batch_seconds):
    def command(port):
        server = {
            "host": "127.0.0.1",
            "http_port": port,
            "grpc_port": free_port(),
            "parallel_workers": workers,
        }
        frugal = {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
        scratch = {"metrics_dir": str(folder / "metrics"), "environments_dir": str(folder / "environments")}
        (folder / "settings.json").write_text(json.dumps(server | frugal | scratch))
        return [program, "start", folder]

    folder.mkdir()
    joblib.dump(pipeline, folder / "model.joblib")
    model = {"name": "model", "implementation": "mlserver_sklearn.SKLearnModel"}
    batching = {"max_batch_size": batch_size, "max_batch_time": batch_seconds}
    (folder / "model-settings.json").write_text(json.dumps(model | batching))
    return command


@contextmanager
def running(command, first_call):
    port = free_port()
    arguments = command(port)
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, env=os.environ | ONE_THREAD, start_new_session=True, **quiet) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            while ask(url, first_call) is None:
                assert process.poll() is None and time.perf_counter() < started + 120, f"{arguments} failed"
                time.sleep(0.005)
            yield Running(url, process.pid, time.perf_counter() - started)
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # MLServer with workers can hang on SIGTERM


def ask(url, call):
    """The probabilities in the reply, flat, or None if the server cannot answer yet."""
    connection = HTTPConnection(url.removeprefix("http://"))
    with suppress(ConnectionError):
        connection.request("POST", call.path, call.body, call.headers)
        reply = connection.getresponse()
        if reply.status != 200:
            return None
        if json_length := reply.getheader("Inference-Header-Content-Length"):
            return np.frombuffer(reply.read()[int(json_length) :])
        answer = json.load(reply)
        return np.ravel(answer["outputs"][0]["data"] if "outputs" in answer else answer["probabilities"])
    return None


def json_call(rows):
    return Call("/predict_proba", compact({"model_id": "model", "X": rows.tolist()}))


def fastest(peers, call, seconds):
    def rate(settings):
        with running(peers[settings], call) as server:
            return steady_load(server.url, call, seconds).rate

    return max(peers, key=rate)


def race(title, contestants, expected, rounds, seconds):
    """`contestants` holds a command and a call for polylogit, then for MLServer."""
    (our_command, our_call), (their_command, their_call) = contestants
    with running(our_command, our_call) as us, running(their_command, their_call) as them:
        sides = [(us.url, our_call), (them.url, their_call)]
        for url, call in sides:
            np.testing.assert_allclose(ask(url, call), expected.ravel(), rtol=0, atol=1e-6)
            load(url, call, 1)  # warm up
        loads = [[steady_load(url, call, seconds) for url, call in sides] for _ in range(rounds)]
    row(f"{title}: requests a second", [[each.rate for each in pair] for pair in loads])
    row(f"{title}: p99, ms", [[each.p99 * 1000 for each in pair] for pair in loads])


def start_and_idle(command, call):
    with running(command, call) as server:
        time.sleep(SETTLE_SECONDS)  # counts any process that is started after the first answer
        return server.seconds_to_answer * 1000, resident_mib(server.pid)


def row(title, pairs):
    ours, theirs = map(median, zip(*pairs, strict=True))
    print(f"| {title} | {ours:,.1f} | {theirs:,.1f} | {ours / theirs:.2f} |", flush=True)


def main(folder, options):
    random = np.random.default_rng(0)
    X = random.normal(size=(10_000, options.columns))
    y = ((X**2).sum(axis=1) + random.logistic(size=len(X)) < options.columns).astype(int)
    pipeline = make_pipeline(
        StandardScaler(),
        PolynomialFeatures(2, include_bias=False),
        StandardScaler(),
        LogisticRegression(solver="newton-cholesky", tol=1e-12),
    ).fit(X, y)
    ours = polylogit(folder / "polylogit", X, y)
    peers = {
        settings: mlserver(options.mlserver.resolve(), folder / f"peer-{index}", pipeline, *settings)
        for index, settings in enumerate(PEER_SETTINGS)
    }
    one, many = X[:1], X[:1000]
    best = {len(rows): fastest(peers, tensor_call(rows), min(options.seconds, 3)) for rows in (one, many)}
    print(f"{options.columns} columns, {CONNECTIONS} connections, medians of {options.rounds} rounds.")
    print(f"MLServer's best (workers, batch size, batch time) by rows in a request: {best}\n")

    print("| work | polylogit | MLServer | polylogit / MLServer |\n|---|--:|--:|--:|")
    for title, rows, call in [
        ("1 row", one, json_call(one)),
        ("1,000 rows of JSON", many, json_call(many)),
        ("1,000 rows, binary (MLServer: JSON)", many, tensor_call(many, binary=True)),
    ]:
        contestants = [(ours, call), (peers[best[len(rows)]], tensor_call(rows))]
        race(title, contestants, pipeline.predict_proba(rows), options.rounds, options.seconds)
    lightest = [(ours, json_call(one)), (peers[PEER_SETTINGS[0]], tensor_call(one))]
    starts = np.array([[start_and_idle(*side) for side in lightest] for _ in range(options.rounds)])
    row("start to first prediction, ms", starts[..., 0])
    row("idle resident memory of all processes, MiB", starts[..., 1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="of load in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--columns", type=int, default=2)
    parser.add_argument("--mlserver", type=Path, default=Path(".venv-mlserver/bin/mlserver"))
    with TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
