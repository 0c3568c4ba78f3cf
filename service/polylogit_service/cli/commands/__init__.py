"""Each command is the function of its name in the module of its name."""

from typing import NamedTuple


class Command(NamedTuple):
    """`request` is a schema, as `module:Class`. Its options become flags, and arrive as `**options`."""

    summary: str
    request: str | None = None


COMMANDS = {
    "serve": Command("Start the service. Every setting is also a POLYLOGIT_* variable."),
    "columns": Command("Show how training would use each column of a file.", "columns:ColumnsRequest"),
    "train": Command("Train a model on a file, store it and show its report.", "training:TrainRequest"),
    "predict": Command(
        "Predict each row of a file, as CSV on standard output or into a file.", "prediction:PredictRequest"
    ),
    "score": Command("Measure a model on a file of labelled rows.", "prediction:ScoreRequest"),
    "coefficients": Command("Show a model's coefficients, odds ratios and their intervals."),
    "effects": Command("Show each column's effect, or draw them into a .png or .svg file."),
    "explain": Command("Show the main reasons for each row's prediction.", "prediction:ExplainRequest"),
    "drift": Command(
        "Compare a file's rows with those that a model was trained on.", "prediction:RowsRequest"
    ),
    "boundary": Command(
        "Draw a model's decision boundary into a .png or .svg file, or write its grid as .json.",
        "boundary:BoundaryRequest",
    ),
    "models": Command("List the stored models, newest first, or show one."),
    "export": Command("Write a model as ONNX, SQL or JSON.", "models:Export"),
    "upload": Command("Store a model from its JSON export, or from a file that Python saved."),
    "copy": Command("Copy models and their aliases from one store into another."),
}
