"""The soak's clients. Each public method is one visit, and records the status of what it asked."""

import json
import random
import socket
import struct
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tests.calls import CSV, endless_fit

CUSTOMERS = Path(__file__).parents[1] / "examples" / "customers.csv"
PARQUET = {"Content-Type": "application/vnd.apache.parquet"}
FIXED = {"target": "churned", "degree": 2, "C": 1}


class Clients:
    """`outcomes` counts (what was asked, status, whether that status was due); `waits` are in seconds."""

    def __init__(self, server, stall_seconds):
        self.outcomes, self.waits = Counter(), defaultdict(list)
        self._address, self._stall_seconds = ("127.0.0.1", server.settings["port"]), stall_seconds
        self._http = httpx.Client(base_url=server.url, timeout=240, trust_env=False)
        self._random = random.Random(0)
        frame = pd.read_csv(CUSTOMERS)
        large = pd.concat([frame] * 400, ignore_index=True)
        self._csv, self._parquet = large.to_csv(index=False).encode(), large.to_parquet()
        self._json = f'{{"X": {large[:50_000].to_json(orient="records")}}}'
        self._row, self._row_csv = (
            f'{{"X": {frame[:1].to_json(orient="records")}}}',
            frame[:1].to_csv(index=False),
        )
        self._huge = _huge_parquet()
        self._model = {"model_id": self._train("warm-up", CUSTOMERS.read_bytes(), target="churned")}

    def one_row(self):
        self._post("one row, JSON", "/predict", self._row, {})
        time.sleep(0.02)

    def small_work(self):
        self._post("one row, CSV", "/predict", self._row_csv, CSV)
        self._post("one row, /explain", "/explain", self._row, {})
        time.sleep(0.3)

    def training(self):
        self._delete(self._train("/train, with a search", CUSTOMERS.read_bytes(), target="churned"))
        self._delete(self._train("/train, 400,000 rows", self._csv, **FIXED))

    def jobs(self):
        job = json.loads(self._post("/jobs", "/jobs", self._parquet, PARQUET, FIXED, due=202))
        path = f"/jobs/{job['job_id']}"
        while job["status"] in ("queued", "running"):
            time.sleep(0.5)
            job = self._http.get(path).raise_for_status().json()
        self.outcomes[
            "a job's end", job["error"]["code"] if job["error"] else job["status"], not job["error"]
        ] += 1
        self._delete(job["model_id"])
        path = self._http.post("/jobs", json=endless_fit()).headers["Location"]
        time.sleep(2)
        self._record("cancelling a job", self._http.delete(path).status_code, 200)

    def large_files(self):
        self._post("400,000 rows, CSV", "/predict_proba", self._csv, CSV)
        self._post("50,000 rows, JSON", "/predict", self._json, {})
        self._post("a picture", "/boundary", "", {}, {**self._model, "format": "png"})

    def large_replies(self):
        self._post("400,000 rows, /explain", "/explain", self._parquet, PARQUET)
        self._post("400,000 rows, /score", "/score", self._parquet, PARQUET)

    def too_large_for_memory(self):
        time.sleep(self._stall_seconds / 2)
        options = {"target": "x0", "degree": 1, "C": 1}
        self._post("a fit too large for the cap", "/train", self._huge, PARQUET, options, due=503)

    def stalled(self):
        with ExitStack() as held:
            grid = f"/boundary?model_id={self._model['model_id']}&resolution=1000"
            held.enter_context(self._send(grid, b"", b""))  # its reply is never read
            silent = [
                held.enter_context(self._send("/train", self._csv, self._csv[: 2**n])) for n in range(23)
            ]
            for connection in silent:
                self._record("a stalled upload", int(connection.recv(100).split()[1]), 408)

    def vanishing(self):
        route = self._random.choice(["/train?target=churned", f"/explain?model_id={self._model['model_id']}"])
        body = self._csv[: self._csv.index(b"\n", 2**22)]
        with (
            suppress(ConnectionError),
            self._send(route, body, self._random.choice([body, body[: 2**21]])) as peer,
        ):
            time.sleep(self._random.uniform(0, 3))
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # a reset
        self.outcomes["a client that vanishes", "", True] += 1
        time.sleep(2)

    def _train(self, name, rows, **options):
        return json.loads(self._post(name, "/train", rows, CSV, options, due=201)).get("model_id")

    def _delete(self, model_id):
        if model_id:
            self._record("deleting a model", self._http.delete(f"/models/{model_id}").status_code, 204)

    def _post(self, name, route, content, headers, params=None, due=200):
        """The reply's body, unless it is a large one."""
        started, body = time.perf_counter(), b""
        with self._http.stream(
            "POST", route, content=content, headers=headers, params=params or self._model
        ) as reply:
            for chunk in reply.iter_raw():
                body = body + chunk if len(body) < 2**20 else body
        self.waits[name].append(time.perf_counter() - started)
        self._record(name, reply.status_code, due)
        return body

    def _record(self, name, status, due):
        self.outcomes[name, status, status == due] += 1

    def _send(self, route, body, sent):
        connection = socket.create_connection(self._address, timeout=3 * self._stall_seconds)
        kind = "text/csv" if body else "application/json"
        head = (
            f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
        )
        connection.sendall(f"{head}\r\n\r\n".encode() + sent)
        return connection


def _huge_parquet():
    """A small file whose table takes 1.9 GiB, just inside the default limits."""
    block, file = (
        pa.table({f"x{i}": np.arange(100_000) % (i + 2) for i in range(16)}),
        pa.BufferOutputStream(),
    )
    with pq.ParquetWriter(file, block.schema) as writer:
        for _ in range(160):
            writer.write_table(block)
    return file.getvalue().to_pybytes()
