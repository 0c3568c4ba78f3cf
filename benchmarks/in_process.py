"""Data and timing for the benchmarks that need no server."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from benchmarks.pipelines import expansion


def make_data(
    n_rows: int, n_columns: int, n_classes: int, correlation: float
) -> tuple[np.ndarray, np.ndarray]:
    """Normal columns with equal correlations, and labels drawn from a quadratic model."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns)) * (1 - correlation) ** 0.5
    X += random.normal(size=(n_rows, 1)) * correlation**0.5
    terms = expansion(2).fit_transform(X)
    scores = terms @ random.normal(size=(terms.shape[1], n_classes)) * 1.5 / terms.shape[1] ** 0.5
    return X, (softmax(scores, axis=1).cumsum(axis=1) < random.random((n_rows, 1))).sum(axis=1)


def peak_megabytes(run: Callable[[], object]) -> float:
    tracemalloc.start()
    run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def best_times(runs: dict[str, Callable[[], object]], seconds: float = 4.0) -> dict[str, float]:
    """The least time of each over interleaved rounds."""
    best = dict.fromkeys(runs, np.inf)
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < 3 or time.perf_counter() < deadline:
        rounds += 1
        for name, run in runs.items():
            started = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - started)
    return best
