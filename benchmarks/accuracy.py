"""Test log loss and training time with no options, beside CatBoost, LightGBM and EBM, on one thread.

The tables are NAME.train.parquet and NAME.test.parquet in POLYLOGIT_TEST_TABLES, with the label in `target`.
Results are kept in .benchmark_cache/. Those of the contestants named on the command line are measured again
(polylogit's, if none is named), and a peer's are measured where they are lacking.
"""

import gc
import json
import os
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import peers

CACHE = Path(__file__).parents[1] / ".benchmark_cache"


def ours(train: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame, **options: Any) -> np.ndarray:
    import polylogit

    return polylogit.fit(train, labels, report=True, **options).predict_proba(test)


OURS = {"polylogit": ours, "polynomial": partial(ours, basis="polynomial")}
PEERS = {"catboost": peers.catboost, "lightgbm": peers.lightgbm, "ebm": peers.ebm}


def measure(contestant: str, table: Path) -> dict[str, float]:
    train, test = (pd.read_parquet(f"{table}.{part}.parquet") for part in ("train", "test"))
    labels, classes = pd.factorize(train.pop("target"), sort=True)
    truth = classes.get_indexer(test.pop("target"))
    if contestant == "ebm" and len(classes) > 2:  # it fits no pairs of columns there
        return {}
    if contestant in PEERS:
        rows = peers.tidied(pd.concat([train, test]))
        train, test = rows.iloc[: len(train)], rows.iloc[len(train) :]
    gc.collect()  # what others left is not this contestant's to clear
    with threadpool_limits(1):
        started = time.process_time()
        probabilities = (OURS | PEERS)[contestant](train, labels, test)
        seconds = time.process_time() - started
    own = probabilities[np.arange(len(truth)), truth]
    return {"loss": float(-np.log(np.maximum(own, 1e-15)).mean()), "seconds": seconds}


def results_of(contestant: str, tables: list[Path], again: bool) -> pd.DataFrame:
    file = CACHE / f"{contestant}.json"
    known = json.loads(file.read_text()) if file.exists() and not again else {}
    for table in tables:
        if table.name not in known:
            known[table.name] = measure(contestant, table)
            file.write_text(json.dumps(known, indent=1))
    return pd.DataFrame(known).T


def summarise(loss: pd.DataFrame, seconds: pd.DataFrame) -> None:
    ratios, speeds = loss.div(loss.catboost, axis="index"), seconds.rdiv(seconds.catboost, axis="index")
    print("| table | " + " | ".join(loss) + " | loss ÷ CatBoost's | speed ÷ CatBoost's |")
    print("|---" * (loss.shape[1] + 3) + "|")
    for name, row in loss.iterrows():
        losses = " | ".join("" if np.isnan(value) else f"{value:.4f}" for value in row)
        print(f"| {name} | {losses} | {ratios.polylogit[name]:.3f} | {speeds.polylogit[name]:.1f}× |")
    print()
    for name in loss:
        print(
            f"{name}: loss ÷ CatBoost's {np.exp(np.log(ratios[name]).mean()):.3f} in geometric mean,"
            f" over 1.05 on {(ratios[name] > 1.05).sum()} of {loss[name].count()} tables;"
            f" speed ÷ CatBoost's: median {speeds[name].median():.1f}×, least {speeds[name].min():.1f}×"
        )
    print(f"better than EBM on {(loss.polylogit < loss.ebm).sum()} of {loss.ebm.count()} two-class tables")
    print(f"over 3% worse than the polynomial: {list(loss.index[loss.polylogit > 1.03 * loss.polynomial])}")


def main() -> None:
    if "POLYLOGIT_TEST_TABLES" not in os.environ:
        raise SystemExit("Set POLYLOGIT_TEST_TABLES to the folder of public tables.")
    warnings.simplefilter("ignore")  # test rows extrapolate and hold unseen levels
    files = sorted(Path(os.environ["POLYLOGIT_TEST_TABLES"]).glob("*.train.parquet"))
    tables = [file.with_name(file.name.removesuffix(".train.parquet")) for file in files]
    CACHE.mkdir(exist_ok=True)
    ours(pd.DataFrame({"x": range(600)}), np.arange(600) % 2, pd.DataFrame({"x": [0]}))  # loads scipy
    again = sys.argv[1:] or ["polylogit"]
    results = pd.concat({name: results_of(name, tables, name in again) for name in OURS | PEERS}, axis=1)
    summarise(*(results.xs(figure, axis="columns", level=1) for figure in ("loss", "seconds")))


if __name__ == "__main__":
    main()
