"""`polylogit.fit` at a fixed degree and C = 1, beside the fastest of scikit-learn and glum.

Each peer gets the loosest tolerance at which its objective is within 1e-8 of the optimum, found beforehand.
polylogit keeps its defaults. Times include input checks, expansion and scaling.
"""

import warnings
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from glum import GeneralizedLinearRegressor
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from threadpoolctl import threadpool_limits

import polylogit
from benchmarks.in_process import best_times, make_data
from benchmarks.pipelines import expansion

# rows, columns, degree, classes
CASES = (
    (200, 2, 2, 2),
    (200, 2, 20, 2),
    (10_000, 8, 3, 2),
    (200_000, 10, 2, 2),
    (50_000, 10, 3, 2),
    (20_000, 8, 2, 5),
)
AGREEMENT = 1e-8
TOLERANCES = [10.0**-exponent for exponent in range(2, 12)]


def objective(terms: np.ndarray, y: np.ndarray, intercept: Any, slopes: np.ndarray) -> float:
    scores = terms @ np.atleast_2d(slopes).T + intercept
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    return float((np.sum(slopes**2) / 2 - log_softmax(scores, axis=1)[np.arange(len(y)), y].sum()) / len(y))


def peers(n_rows: int, n_classes: int) -> dict[str, Callable[[float], Any]]:
    makers = {
        "lbfgs": lambda tol: LogisticRegression(tol=tol, max_iter=10_000),
        "newton-cholesky": lambda tol: LogisticRegression(solver="newton-cholesky", tol=tol),
        "glum": lambda tol: GeneralizedLinearRegressor(
            family="binomial", alpha=1 / n_rows, l1_ratio=0, gradient_tol=tol
        ),
    }
    return {name: make for name, make in makers.items() if n_classes == 2 or name != "glum"}


def compare(X: np.ndarray, y: np.ndarray, degree: int, n_classes: int) -> dict[str, float]:
    runs: dict[str, Callable[[], Any]] = {"polylogit": partial(polylogit.fit, X, y, degree=degree, C=1)}
    terms, theta = expansion(degree).fit_transform(X), runs["polylogit"]().theta
    ours = objective(terms, y, theta[:, 0], theta[:, 1:])
    for name, make in peers(len(y), n_classes).items():
        for tol in TOLERANCES:
            peer = make(tol).fit(terms, y)
            excess = objective(terms, y, peer.intercept_, peer.coef_) - ours
            if excess < -AGREEMENT:
                raise SystemExit(f"{name} found a lower objective than polylogit, by {-excess:g}")
            if excess <= AGREEMENT:
                pipeline: Pipeline = make_pipeline(expansion(degree), make(tol))
                runs[name] = partial(pipeline.fit, X, y)
                break
    return best_times(runs)


def main() -> None:
    warnings.simplefilter("ignore")
    ratios = []
    print(
        "| rows × columns | degree | classes | correlation | polylogit | fastest peer | ratio |\n"
        + "|---" * 7
        + "|"
    )
    for n_rows, n_columns, degree, n_classes in CASES:
        for correlation in (0.0, 0.7):
            with threadpool_limits(1):
                times = compare(*make_data(n_rows, n_columns, n_classes, correlation), degree, n_classes)
            ours = times.pop("polylogit")
            fastest = min(times, key=times.__getitem__)
            ratios.append(times[fastest] / ours)
            print(
                f"| {n_rows:,} × {n_columns} | {degree} | {n_classes} | {correlation:g} "
                f"| {ours * 1e3:.1f} ms | {fastest}, {times[fastest] * 1e3:.1f} ms | {ratios[-1]:.1f}× |",
                flush=True,
            )
    print(f"\ngeometric mean {geometric_mean(ratios):.2f}×; least {min(ratios):.2f}×")
    sizes = {
        f"{n:,}": partial(polylogit.fit, *make_data(n, 10, 2, 0.0), degree=2, C=1)
        for n in (100_000, 1_000_000)
    }
    with threadpool_limits(1):
        small, large = best_times(sizes).values()
    print(f"ten times the rows ({' to '.join(sizes)}) costs {large / small:.1f} times the time")


if __name__ == "__main__":
    main()
