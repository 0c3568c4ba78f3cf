"""`Model.predict_proba` on a million rows, beside the same model as a scikit-learn pipeline."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import polylogit
from benchmarks.in_process import best_times, make_data, peak_megabytes
from benchmarks.pipelines import expansion

N_ROWS = 1_000_000
TRAINING = slice(20_000)


def main() -> None:
    X, y = make_data(N_ROWS, 10, 2, 0.0)
    print("| degree | polylogit | scikit-learn | ratio | peak memory, result included |\n" + "|---" * 5 + "|")
    for degree in (2, 3):
        model = polylogit.fit(X[TRAINING], y[TRAINING], degree=degree, C=1)
        peer = make_pipeline(expansion(degree), LogisticRegression(solver="newton-cholesky", tol=1e-12))
        peer.fit(X[TRAINING], y[TRAINING])
        runs = {"polylogit": partial(model.predict_proba, X), "peer": partial(peer.predict_proba, X)}
        np.testing.assert_allclose(*(run() for run in runs.values()), rtol=0, atol=1e-6)
        with threadpool_limits(1):
            ours, theirs = best_times(runs).values()
        memory = " against ".join(f"{peak_megabytes(run):,.0f} MB" for run in runs.values())
        print(
            f"| {degree} | {ours * 1e3:.0f} ms | {theirs * 1e3:,.0f} ms | {theirs / ours:.1f}× | {memory} |"
        )


if __name__ == "__main__":
    main()
