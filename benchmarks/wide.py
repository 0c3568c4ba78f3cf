"""`polylogit.fit` at degree 1 and C = 1 on many levels or classes, beside scikit-learn's sparse lbfgs.

Both start from a data frame with text categories. The peer gets the loosest tolerance at which its objective
is within 1e-8 of the optimum, and is also timed at its default tolerance, which stops short of that.
"""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import polylogit
from benchmarks.in_process import best_times, peak_megabytes

# rows, numbers, each category's levels, classes
CASES = (
    (200_000, 0, (200,) * 5, 2),
    (20_000, 0, (200,) * 3, 10),
    (20_000, 16, (), 100),
    (50_000, 20, (30, 30, 5), 5),
    (20_000, 50, (), 20),
)
GROWN = {"same": CASES[0], "rows": (2_000_000, *CASES[0][1:]), "columns": (200_000, 0, (200,) * 50, 2)}
AGREEMENT = 1e-8
TOLERANCES = [10.0 ** (-exponent / 2) for exponent in range(8, 20)]
FIXED = {"degree": 1, "C": 1}


def make_table(
    n_rows: int, n_numbers: int, levels: tuple[int, ...], n_classes: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Independent columns, and labels drawn from an additive model."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(n_rows, n_numbers))).add_prefix("x")
    scores = X.to_numpy() @ random.normal(size=(n_numbers, n_classes))
    for index, count in enumerate(levels):
        codes = random.integers(count, size=n_rows)
        scores += random.normal(size=(count, n_classes))[codes]
        X[f"c{index}"] = np.array([f"v{level}" for level in range(count)])[codes]
    probabilities = softmax(scores * 1.5 / X.shape[1] ** 0.5, axis=1)
    return X, (probabilities.cumsum(axis=1) < random.random((n_rows, 1))).sum(axis=1)


def peer(tol: float) -> Pipeline:
    """Scaled but not centred, which keeps the matrix sparse and only moves the intercept."""
    text = make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer((OneHotEncoder(), text), remainder="passthrough", sparse_threshold=1)
    return make_pipeline(
        encoder, StandardScaler(with_mean=False), LogisticRegression(tol=tol, max_iter=10_000)
    )


def matching_tolerance(X: pd.DataFrame, y: np.ndarray) -> float:
    model, terms = polylogit.fit(X, y, **FIXED), peer(1)[:-1].fit_transform(X)
    ours = log_loss(y, model.predict_proba(X)) + np.sum(model.theta[:, 1:] ** 2) / 2 / len(y)
    for tol in TOLERANCES:
        fitted = peer(tol)[-1].fit(terms, y)
        excess = log_loss(y, fitted.predict_proba(terms)) + np.sum(fitted.coef_**2) / 2 / len(y) - ours
        if excess < -AGREEMENT:
            raise SystemExit(f"scikit-learn found a lower objective than polylogit, by {-excess:g}")
        if excess <= AGREEMENT:
            break
    return tol


def compare(X: pd.DataFrame, y: np.ndarray) -> str:
    fit, tol = partial(polylogit.fit, X, y, **FIXED), matching_tolerance(X, y)
    runs = {
        "ours": fit,
        "matching": partial(peer(tol).fit, X, y),
        "default": partial(peer(1e-4).fit, X, y),
        "solver": partial(peer(tol)[-1].fit, peer(tol)[:-1].fit_transform(X), y),
        "reported": partial(fit, report=True),
    }
    ours, *theirs, reported = best_times(runs).values()
    ratios = " | ".join(f"{each / ours:.1f}×" for each in theirs)
    return f"{ours * 1e3:.0f} ms | {ratios} | {peak_megabytes(fit):.0f} MB | {(reported - ours) * 1e3:.0f} ms"


def report_share(X: pd.DataFrame, y: np.ndarray) -> float:
    """With no options, the report's time over that of the search and the fit."""
    began: dict[str, float] = {}

    def note(stage: str, share: float) -> None:
        began.setdefault(stage, time.perf_counter())

    polylogit.fit(X, y, report=True, progress=note)
    return (time.perf_counter() - began["validating"]) / (began["validating"] - began["reading"])


def main() -> None:
    warnings.simplefilter("ignore")
    print(
        "| rows | numbers | levels | classes | polylogit | same objective | default tolerance "
        "| solver alone | peak memory | report |\n" + "|---" * 10 + "|"
    )
    with threadpool_limits(1):
        for n_rows, n_numbers, levels, n_classes in CASES:
            row = compare(*make_table(n_rows, n_numbers, levels, n_classes))
            counts = ", ".join(map(str, levels)) or "none"
            print(f"| {n_rows:,} | {n_numbers} | {counts} | {n_classes} | {row} |", flush=True)
        tables = {name: make_table(*case) for name, case in GROWN.items()}
        times = best_times({name: partial(polylogit.fit, *table, **FIXED) for name, table in tables.items()})
    print(f"\nten times the rows of the first table costs {times['rows'] / times['same']:.1f} times the time")
    print(f"ten times its columns costs {times['columns'] / times['same']:.1f} times the time")
    shares = ", ".join(f"{report_share(*make_table(*case)):.2f}" for case in CASES[:3])
    print(
        f"with no options, the report's share of the search and the fit on the first three tables: {shares}"
    )


if __name__ == "__main__":
    main()
