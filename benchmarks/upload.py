"""/train on a large CSV file at degree 2, beside pandas and scikit-learn on the same file."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.peaks import peak_mib, peaks_of
from tests.servers import Server

COLUMNS = [f"c{index}" for index in range(20)]
ASKED = np.random.default_rng(1).normal(size=(1000, len(COLUMNS)))
PEER_SOLVERS = ("lbfgs", "newton-cholesky")


def write_table(path, n_rows):
    import polars as pl

    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, len(COLUMNS)))
    score = X @ random.normal(0, 0.3, len(COLUMNS)) + X[:, 0] * X[:, 1] - 0.5 * X[:, 2] ** 2
    y = (score + random.logistic(size=n_rows) > 0).astype(int)
    pl.DataFrame(X, schema=COLUMNS).with_columns(y=y).write_csv(path, float_precision=6)


def ours(path, folder):
    """From the first byte sent to the reply, with the report made and the model stored."""
    with Server(folder) as server:
        warm_up = {"content": b"a,y\n1,0\n2,1\n3,0\n4,1\n", "headers": {"Content-Type": "text/csv"}}
        server.client.post("/train?target=y", **warm_up).raise_for_status()
        with peaks_of(server.process.pid) as peaks, path.open("rb") as file:
            start = time.perf_counter()
            reply = server.client.post("/train?target=y&degree=2&C=1", **warm_up | {"content": file})
            seconds = time.perf_counter() - start
        body = {"model_id": reply.raise_for_status().json()["model_id"], "X": ASKED.tolist()}
        probabilities = server.client.post("/predict_proba", json=body).json()["probabilities"]
    return seconds, sum(peaks.values()), np.array(probabilities)


def peer(path, solver):
    """Runs in a new process, and is timed once its imports are done."""
    import pandas as pd
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    from benchmarks.pipelines import expansion

    start = time.perf_counter()
    frame = pd.read_csv(path)
    y = frame.pop("y")
    pipeline = make_pipeline(expansion(2), LogisticRegression(solver=solver, tol=1e-6, max_iter=1000))
    pipeline[0][-1].set_params(copy=False)  # spares it a second copy of the terms
    pipeline.fit(frame.to_numpy(), y)
    return time.perf_counter() - start, peak_mib(), pipeline.predict_proba(ASKED)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    runs = {name: [] for name in ("polylogit", *PEER_SOLVERS)}
    with TemporaryDirectory() as folder:
        write_table(path := Path(folder, "table.csv"), arguments.rows)
        print(f"{arguments.rows:,} × {len(COLUMNS)}, {path.stat().st_size / 2**20:.0f} MiB of CSV\n")
        for _ in range(arguments.rounds):
            runs["polylogit"].append(ours(path, folder))
            for solver in PEER_SOLVERS:
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    runs[solver].append(fresh.submit(peer, path, solver).result())

    seconds, memory = ({name: median(run[i] for run in runs[name]) for name in runs} for i in (0, 1))
    print("| | Seconds | Peak MiB, all processes | Largest gap in probability |\n|---|---|---|---|")
    for name in runs:
        gap = np.abs(runs[name][0][2] - runs["polylogit"][0][2]).max()
        assert gap < 1e-3, f"{name} found another model: probabilities differ by {gap}"
        label = name if name == "polylogit" else f"pandas + scikit-learn, {name}"
        print(f"| {label} | {seconds[name]:.2f} | {memory[name]:.0f} | {gap:.0e} |")
    speed = min(seconds[solver] for solver in PEER_SOLVERS) / seconds["polylogit"]
    share = memory["polylogit"] / min(memory[solver] for solver in PEER_SOLVERS)
    print(f"\n{speed:.2f}× the speed in {share:.2f} of the memory")


if __name__ == "__main__":
    main()
