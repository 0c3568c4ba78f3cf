"""Test log loss and training time with no options, beside scikit-learn, on POLYLOGIT_TEST_DATA."""

import os
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import polylogit
from benchmarks.pipelines import default_pipeline, gradient_boosting, grid_search

PEERS = {"default": default_pipeline, "grid": grid_search, "boosting": gradient_boosting}
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class File:
    """`junk` is removed for scikit-learn, as a careful user would. polylogit gets every column."""

    name: str
    target: str
    junk: tuple[str, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)

    def read(self, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
        rows = pd.read_csv(folder / self.name, skipinitialspace=True, na_values=["?"], **self.reading)
        rows = rows.rename(columns=lambda name: f"x{name}" if isinstance(name, int) else name)
        rows = rows.dropna(axis="columns", how="all")
        return rows.drop(columns=self.target), rows[self.target]


NO_HEADER, SEMICOLONS = {"header": None}, {"sep": ";"}
FILES = (
    File("adult_train_head.csv", "x14", reading=NO_HEADER),
    File("bank.csv", "y", reading=SEMICOLONS),
    File("banknote.csv", "x4", reading=NO_HEADER),
    File("ex2data1.txt", "x2", reading=NO_HEADER),
    File("ex2data2.txt", "x2", reading=NO_HEADER),
    File("iris.csv", "x4", reading=NO_HEADER),
    File("penguins.csv", "species"),
    File("phoneme.csv", "x5", reading=NO_HEADER),
    File("SAheart.csv", "chd", ("row.names",)),
    File("sonar.csv", "x60", reading=NO_HEADER),
    File("telco_churn.csv", "Churn", ("customerID",)),
    File("titanic_train.csv", "Survived", ("PassengerId", "Name", "Ticket", "Cabin")),
    File("ucla_binary.csv", "admit"),
    File("wdbc_kaggle.csv", "diagnosis", ("id",)),
    File("winequality-red.csv", "quality", reading=SEMICOLONS),
)


def splits(rows: pd.DataFrame, labels: pd.Series) -> Iterator[np.ndarray]:
    """Which rows are for testing: a stratified quarter, with identical rows on one side."""
    identities = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    distinct, first = np.unique(identities, return_index=True)
    for seed in SEEDS:
        _, test = train_test_split(distinct, test_size=0.25, stratify=labels.iloc[first], random_state=seed)
        yield np.isin(identities, test)


def row_losses(probabilities: np.ndarray, classes: Any, labels: pd.Series) -> np.ndarray:
    own = probabilities[np.arange(len(labels)), pd.Index(classes).get_indexer(labels)]
    return -np.log(np.maximum(own, 1e-15))


def run(rows: pd.DataFrame, tidy: pd.DataFrame, labels: pd.Series, is_test: np.ndarray) -> dict[str, float]:
    started = time.perf_counter()
    model = polylogit.fit(rows[~is_test], labels[~is_test], report=True)
    result = {"polylogit_s": time.perf_counter() - started}
    losses = row_losses(model.predict_proba(rows[is_test]), model.classes, labels[is_test])
    validation = model.report.metrics.validation
    combined_error = np.hypot(validation.std_error, losses.std(ddof=1) / np.sqrt(len(losses)))
    result["polylogit"] = losses.mean()
    result["covered"] = float(abs(validation.log_loss - losses.mean()) <= 2 * combined_error)
    for name, build in PEERS.items():
        started = time.perf_counter()
        peer = build(tidy).fit(tidy[~is_test], labels[~is_test])
        result[f"{name}_s"] = time.perf_counter() - started
        result[name] = row_losses(peer.predict_proba(tidy[is_test]), peer.classes_, labels[is_test]).mean()
    return result


def main() -> None:
    if "POLYLOGIT_TEST_DATA" not in os.environ:
        raise SystemExit("Set POLYLOGIT_TEST_DATA to the folder of public data files.")
    warnings.simplefilter("ignore")  # the grid's weakest penalties do not converge, and test rows extrapolate
    polylogit.fit([[0], [1], [2], [3]], [0, 1, 0, 1], report=True)  # loads scipy before the clock starts
    means = {}
    print(
        "| file | polylogit | default | grid | boosting | loss ÷ grid | speed ÷ grid |\n" + "|---" * 7 + "|"
    )
    for file in FILES:
        rows, labels = file.read(Path(os.environ["POLYLOGIT_TEST_DATA"]))
        tidy = rows.drop(columns=list(file.junk))
        with threadpool_limits(1):
            mean = pd.DataFrame([run(rows, tidy, labels, is_test) for is_test in splits(tidy, labels)]).mean()
        mean["loss_ratio"], mean["speed_ratio"] = mean.polylogit / mean.grid, mean.grid_s / mean.polylogit_s
        losses = " | ".join(f"{mean[name]:.4f}" for name in ("polylogit", *PEERS))
        print(f"| {file.name} | {losses} | {mean.loss_ratio:.3f} | {mean.speed_ratio:.1f}× |", flush=True)
        means[file.name] = mean
    table = pd.DataFrame(means).T
    worse = table.index[(table.loss_ratio > 1.03) & (table.polylogit - table.grid > 0.005)]
    print(f"\nmedian loss ÷ grid {table.loss_ratio.median():.3f}; worse by over 3% and 0.005: {list(worse)}")
    print(f"median speed ÷ grid {table.speed_ratio.median():.1f}×; least {table.speed_ratio.min():.1f}×")
    print(f"validation within two combined standard errors of the test in {table.covered.mean():.0%} of runs")


if __name__ == "__main__":
    main()
