"""Serving beside MLServer: throughput, p99, time to the first prediction, idle memory."""

import argparse
import json
import os
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.contestants import PEER_SETTINGS, ask, mlserver, polylogit, running
from benchmarks.load import CONNECTIONS, Call, compact, load, resident_mib, steady_load, tensor_call
from benchmarks.pipelines import default_pipeline, expansion
from benchmarks.tables import TARGET, mixed_table
from tests.calls import CSV

SETTLE_SECONDS = 3


def customers():
    """The public telco churn table if it is at hand, or else a made-up one of its shape."""
    if not (folder := os.environ.get("POLYLOGIT_TEST_DATA")):
        return mixed_table(7000)
    rows = pd.read_csv(Path(folder) / "telco_churn.csv", na_values=" ")
    return rows.rename(columns={"customerID": "customer", "Churn": TARGET})


def json_call(model, rows, route="/predict_proba"):
    X = rows.tolist() if isinstance(rows, np.ndarray) else json.loads(rows.to_json(orient="records"))
    return Call(route, compact({"model_id": model, "X": X}))


def frame_call(rows):
    """Tensors that MLServer hands to its model as a data frame."""
    request = json.loads((call := tensor_call(rows)).body)
    for tensor in request["inputs"]:
        if tensor["datatype"] == "BYTES":
            tensor["parameters"] = {"content_type": "str"}
    return Call(call.path, compact(request | {"parameters": {"content_type": "pd"}}))


def fastest(peers, call):
    def rate(settings):
        with running(peers[settings], call) as server:
            return steady_load(server.url, call, 2).rate

    return max(peers, key=rate)


def interleaved(sides, options):
    """For each side, which is a URL and a call, the loads of all rounds."""
    for url, call in sides:
        load(url, call, 1)  # warm up
    rounds = [[steady_load(url, call, options.seconds) for url, call in sides] for _ in range(options.rounds)]
    return list(zip(*rounds, strict=True))


def race(title, us, our_call, command, their_call, options, same_model=True):
    with running(command, their_call) as them:
        ours, theirs = ask(us.url, our_call), ask(them.url, their_call)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6 if same_model else 0.25)
        loads = interleaved([(us.url, our_call), (them.url, their_call)], options)
    row(f"{title}: requests a second", *([each.rate for each in side] for side in loads))
    row(f"{title}: p99, ms", *([each.p99 * 1000 for each in side] for side in loads))


def start_and_idle(command, call):
    with running(command, call) as server:
        time.sleep(SETTLE_SECONDS)  # counts any process that is started after the first answer
        return server.seconds_to_answer * 1000, resident_mib(server.pid)


def first_reply(command, call):
    """Milliseconds for the first use of a model, in a server that has only answered a probe."""
    with running(command, None) as server:
        started = time.perf_counter()
        assert ask(server.url, call) is not None
        return (time.perf_counter() - started) * 1000


def row(title, ours, theirs):
    ours, theirs = median(ours), median(theirs)
    print(f"| {title} | {ours:,.1f} | {theirs:,.1f} | {ours / theirs:.2f} |", flush=True)


def main(folder, options):
    random = np.random.default_rng(0)
    X = random.normal(size=(10_000, 2))
    y = ((X**2).sum(axis=1) + random.logistic(size=len(X)) < 2).astype(int)
    table = customers()
    features = table.drop(columns=["customer", TARGET])
    ours = polylogit(
        folder / "polylogit",
        numbers={"json": {"X": X.tolist(), "y": y.tolist(), "degree": 2, "C": 1}},
        customers={"files": {"file": table.to_csv(index=False)}, "data": {"target": TARGET}},
    )
    pipelines = {
        "numbers": make_pipeline(expansion(2), LogisticRegression(solver="newton-cholesky", tol=1e-12)).fit(
            X, y
        ),
        "customers": default_pipeline(features).fit(features, table[TARGET]),
    }
    peers = {
        name: {each: mlserver(options.mlserver, folder, pipeline, *each) for each in PEER_SETTINGS}
        for name, pipeline in pipelines.items()
    }
    one, many, customer = X[:1], X[:1000], table[:1].drop(columns=TARGET)
    as_csv = Call("/predict_proba?model_id=customers", customer.to_csv(index=False).encode(), CSV)
    races = {
        "Two numbers": ("numbers", json_call("numbers", one), tensor_call(one)),
        "A customer as an object": ("customers", json_call("customers", customer), frame_call(features[:1])),
        "1,000 rows of JSON": ("numbers", json_call("numbers", many), tensor_call(many)),
        "1,000 rows, binary (MLServer: JSON)": (
            "numbers",
            tensor_call(many, "numbers", True),
            tensor_call(many),
        ),
    }
    print(f"{CONNECTIONS} connections, medians of {options.rounds} rounds.\n")
    print("| work | polylogit | MLServer | polylogit / MLServer |\n|---|--:|--:|--:|")
    best = {}
    with running(ours, None) as us:
        for title, (name, our_call, their_call) in races.items():
            settings = best[their_call.body] = best.get(their_call.body) or fastest(peers[name], their_call)
            race(
                f"{title} {settings}",
                us,
                our_call,
                peers[name][settings],
                their_call,
                options,
                name == "numbers",
            )
        one_row = {
            "Two numbers": races["Two numbers"][1],
            "A customer as an object": races["A customer as an object"][1],
            "The customer as CSV": as_csv,
            "The customer explained": json_call("customers", customer, "/explain"),
        }
        loads = interleaved([(us.url, call) for call in one_row.values()], options)
    lightest = [(ours, one_row["Two numbers"]), (peers["numbers"][PEER_SETTINGS[0]], tensor_call(one))]
    starts = np.array([[start_and_idle(*side) for side in lightest] for _ in range(3)])
    row("Start to first prediction, ms", *starts[..., 0].T)
    row("Idle resident memory of all processes, MiB", *starts[..., 1].T)
    print("In brackets: MLServer's best workers, batch size and batch time.\n")

    print("| one row | requests a second | time / first |\n|---|--:|--:|")
    rates = [median(each.rate for each in side) for side in loads]
    for title, rate in zip(one_row, rates, strict=True):
        print(f"| {title} | {rate:,.0f} | {rates[0] / rate:.2f} |")
    first = median(first_reply(ours, as_csv) for _ in range(3))
    print(f"\nThe first CSV prediction after a start: {first:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1, help="of load in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--mlserver", type=Path, default=Path(".venv-mlserver/bin/mlserver"))
    with TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
