"""Rows as programs hold them: a data frame in the library and through the client, and a very wide CSV row."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from catboost import CatBoostClassifier
from threadpoolctl import threadpool_limits

import polylogit
from benchmarks.in_process import best_times
from benchmarks.pipelines import default_pipeline
from benchmarks.tables import TARGET, mixed_table, numeric_table
from polylogit_service.client import Client
from polylogit_service.uploads import read_file
from tests.servers import Server

TRAINING_ROWS = 7000


def in_the_library(training):
    rows, labels = training.drop(columns=["customer", TARGET]), training[TARGET]
    categories = list(rows.select_dtypes(exclude="number"))
    trees = CatBoostClassifier(cat_features=categories, verbose=False, allow_writing_files=False)
    scorers = {
        "polylogit": polylogit.fit(rows, labels).predict_proba,
        "scikit-learn": default_pipeline(rows).fit(rows, labels).predict_proba,
        "CatBoost": partial(trees.fit(rows, labels).predict_proba, thread_count=1),
    }
    print("| rows | polylogit | scikit-learn | CatBoost |\n" + "|---" * 4 + "|")
    for n_rows in (1, TRAINING_ROWS, 10 * TRAINING_ROWS):
        frame = rows.sample(n_rows, replace=True, random_state=0)
        with threadpool_limits(1):
            ours, *peers = best_times(
                {name: partial(run, frame) for name, run in scorers.items()}, 2
            ).values()
        ratios = " | ".join(f"{peer * 1e3:.1f} ms, {peer / ours:.1f}×" for peer in peers)
        print(f"| {n_rows:,} | {ours * 1e3:.1f} ms | {ratios} |")


def through_the_client(training):
    print(
        "\n| rows | `Client.predict` on a frame | saving it as Parquet and sending that |\n"
        + "|---" * 3
        + "|"
    )
    with TemporaryDirectory() as folder, Server(Path(folder)) as server, Client(server.url) as client:
        model, path = client.train(training, target=TARGET).model_id, Path(folder, "rows.parquet")

        def by_file(frame):
            frame.to_parquet(path)
            client.predict(model, path)

        for copies in (10, 60):
            frame = mixed_table(copies * TRAINING_ROWS)
            runs = {"frame": partial(client.predict, model, frame), "file": partial(by_file, frame)}
            ours, theirs = best_times(runs, 2).values()
            print(f"| {len(frame):,} | {ours * 1e3:,.0f} ms, {ours / theirs:.2f}× | {theirs * 1e3:,.0f} ms |")


def one_wide_row():
    def predict(model, content):
        return model.probabilities(model.read(read_file(content, model=model).table))

    print("\n| columns of a one-row CSV | reading and scoring it |\n|---|---|")
    for width in (1000, 9900):
        rows = numeric_table(30, width).drop(columns=TARGET)
        model = polylogit.fit(rows, np.arange(30) % 2, degree=1, C=1)
        [seconds] = best_times(
            {"": partial(predict, model, rows.head(1).to_csv(index=False).encode())}, 1
        ).values()
        print(f"| {width:,} | {seconds * 1e3:.1f} ms |")


def main():
    training = mixed_table(TRAINING_ROWS)
    in_the_library(training)
    through_the_client(training)
    one_wide_row()


if __name__ == "__main__":
    main()
