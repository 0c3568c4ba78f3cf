"""The peak memory of one request that is just inside the default limits. Needs Linux and about 12 GiB."""

import sys
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.peaks import peaks_of
from polylogit_service.settings import Settings
from tests.calls import CSV, circle, train
from tests.servers import Server

LIMITS = Settings()
WIDTH = 12
FILE = {"Content-Type": "application/vnd.apache.parquet"}
FIT = {"target": "y", "degree": 1, "C": 1}


def block(n_rows, width=WIDTH):
    digits = np.random.default_rng(0).integers(0, 10, (n_rows, width))
    return {f"x{i}": digits[:, i] for i in range(width - 1)} | {"y": (digits[:, 0] > digits[:, -1]) * 1}


def parquet(n_rows, width=WIDTH):
    table, file = pa.table(block(min(n_rows, 100_000), width)), pa.BufferOutputStream()
    with pq.ParquetWriter(file, table.schema) as writer:
        for _ in range(n_rows // len(table)):
            writer.write_table(table)
    return {"content": file.getvalue().to_pybytes(), "headers": FILE}


def largest_csv():
    columns = block(10_000)
    rows = "".join(",".join(map(str, row)) + "\n" for row in zip(*columns.values(), strict=True))
    text = ",".join(columns) + "\n" + rows * (LIMITS.max_file_bytes // len(rows))
    return {"content": text.encode(), "headers": CSV}


def largest_json():
    return {"content": b'{"X":[' + b"[1,20]," * (LIMITS.max_json_bytes // 7 - 2) + b"[1,2]]}"}


# The route, its options (a prediction has none but the model), and what makes the body.
CASES = {
    "Training on 512 MiB of CSV, whose table is 2 GiB": ("/train", FIT, largest_csv),
    "Training with 9,870 terms": ("/train", FIT | {"degree": 2}, lambda: parquet(20_000, 140)),
    "Newton's method on 5,995 terms": (
        "/train",
        FIT | {"degree": 2, "solver": "newton", "max_iter": 2},
        lambda: parquet(8000, 109),
    ),
    "Scoring a table of 2 GiB": ("/score", {"target": "y"}, lambda: parquet(22_300_000)),
    "Predicting 64 MiB of JSON in 9.6 million rows": ("/predict", {}, largest_json),
    "Probabilities, 10 million numbers": ("/predict_proba", {}, lambda: parquet(5_000_000)),
    "Explanations, 10 million numbers": ("/explain", {}, lambda: parquet(3_300_000)),
    "A boundary at resolution 1,000": ("/boundary", {"resolution": 1000, "format": "png"}, dict),
}


def peaks(route, options, make_body):
    """Those of the worker and of the largest process below it, in MiB."""
    with TemporaryDirectory() as folder, Server(folder) as server:
        if route != "/train":
            options = options | {"model_id": train(server.client, **circle(), degree=2, C=1)["model_id"]}
        with peaks_of(server.process.pid) as found:
            server.client.post(route, params=options, timeout=None, **make_body()).raise_for_status()
        return found.pop(server.process.pid), max(found.values())


def main():
    print("| Request | The worker | Its training or serving process |\n|---|--:|--:|")
    for name, case in CASES.items():
        if all(word in name for word in sys.argv[1:]):
            print("| {} | {:,.0f} MiB | {:,.0f} MiB |".format(name, *peaks(*case)), flush=True)


if __name__ == "__main__":
    main()
