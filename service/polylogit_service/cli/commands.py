"""The commands that work on models, in a store or on a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import TypeAdapter
from typer import Argument, BadParameter, Option

from polylogit.errors import listing
from polylogit_service.cli import display, spreadsheet
from polylogit_service.cli.flags import (
    AsJson,
    Charset,
    ModelName,
    Output,
    RowsFile,
    Store,
    Url,
    file_argument,
    with_options_of,
)
from polylogit_service.cli.local import Local
from polylogit_service.client import Client
from polylogit_service.errors import DamagedModel
from polylogit_service.schemas.boundary import BoundaryRequest
from polylogit_service.schemas.prediction import PredictRequest, ScoreRequest
from polylogit_service.schemas.training import TrainRequest
from polylogit_service.settings import Settings
from polylogit_service.store import check_alias, copy_store, open_store


@with_options_of(TrainRequest)
def train(
    file: RowsFile,
    target: Annotated[str, Option(help="The column that holds the labels.")],
    alias: Annotated[str | None, Option(help="Point this alias at the new model.")] = None,
    charset: Charset = None,
    as_json: AsJson = False,
    store: Store = None,
    url: Url = None,
    **options: Any,
) -> None:
    """Train a model on a file, store it and show its report."""
    if alias:
        check_alias(alias)  # before the work, not after it
    with _service(store, url, create=True) as service:
        with display.progress_bar() as progress:
            report = service.train(file, target=target, charset=charset, progress=progress, **options)
        display.show(report, display.report, as_json)
        if alias:
            service.set_alias(alias, report.model_id)


@with_options_of(PredictRequest)
def predict(
    model: ModelName,
    file: RowsFile,
    keep: Annotated[list[str] | None, Option(help="Copy this column of FILE to the output.")] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    charset: Charset = None,
    as_json: AsJson = False,
    store: Store = None,
    url: Url = None,
    **options: Any,
) -> None:
    """Write a prediction for each row of a file to standard output, as CSV."""
    with _service(store, url) as service, display.spinner():
        reply = service.predict(model, file, charset=charset, **options)
        header = TypeAdapter(bool).validate_python(options["header"][0]) if options["header"] else None
        kept = spreadsheet.read_columns(file, keep, charset, header) if keep else {}
        document = reply.model_dump()
        columns: list[spreadsheet.NamedColumn] = [*kept.items(), ("prediction", reply.predictions)]
        if proba:  # by ID, in case the alias has just moved
            more = service.predict_proba(reply.model_id, file, charset=charset, header=header)
            document |= more.model_dump(include={"classes", "probabilities"})
            columns += spreadsheet.probability_columns(more)
    spreadsheet.check_lengths(columns)
    if as_json:
        display.print_json(document | ({"kept": kept} if kept else {}))
    else:
        spreadsheet.write(columns)
        display.warn(reply.warnings)


@with_options_of(ScoreRequest)
def score(
    model: ModelName,
    file: RowsFile,
    charset: Charset = None,
    as_json: AsJson = False,
    store: Store = None,
    url: Url = None,
    **options: Any,
) -> None:
    """Measure a model on a file of labelled rows."""
    with _service(store, url) as service, display.spinner():
        reply = service.score(model, file, charset=charset, **options)
    display.show(reply, display.score, as_json)


@with_options_of(BoundaryRequest)
def boundary(
    model: ModelName,
    output: Output,
    file: Annotated[Path | None, file_argument("[FILE]", "Labelled rows to draw on top.")] = None,
    charset: Charset = None,
    store: Store = None,
    url: Url = None,
    **options: Any,
) -> None:
    """Draw a model's decision boundary into a .png or .svg file, or write its grid as .json."""
    kind = output.suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "json"):
        raise BadParameter("end the name in .png, .svg or .json", param_hint="--output")
    with _service(store, url) as service, display.spinner():
        output.write_bytes(service.plot(model, file, format=kind, charset=charset, **options))


def models(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="Show this model's report.")] = None,
    as_json: AsJson = False,
    store: Store = None,
    url: Url = None,
) -> None:
    """List the stored models, newest first, or show one."""
    with _service(store, url) as service:
        if model:
            display.show(service.model(model), display.report, as_json)
        else:
            catalogue = display.Catalogue(models=list(service.models()), aliases=service.aliases())
            display.show(catalogue, display.catalogue, as_json)


def export(model: ModelName, output: Output, store: Store = None, url: Url = None) -> None:
    """Write a model as an ONNX file."""
    with _service(store, url) as service:
        output.write_bytes(service.export(model))


def copy(
    source: Annotated[str, Argument(help="A folder or s3://bucket/prefix.")],
    destination: Annotated[str, Argument(help="The same. Nothing in it is deleted.")],
    as_json: AsJson = False,
) -> None:
    """Copy the models and aliases of one store into another."""
    with display.spinner():
        copied = copy_store(open_store(source, create=False), open_store(destination))
    if as_json:
        display.print_json(asdict(copied))
    else:
        print(
            f"{copied.models} models copied, {copied.already_there} already there, {copied.aliases} aliases."
        )
    if copied.damaged:
        raise DamagedModel("damaged_model", f"Damaged models were not copied: {listing(copied.damaged)}.")


@contextmanager
def _service(store: str | None, url: str | None, create: bool = False) -> Iterator[Client | Local]:
    settings = Settings()
    if url is None:
        yield Local(store or settings.store, settings, create)
    elif store is None:
        key = settings.api_key or settings.predict_key
        with Client(url, key.get_secret_value() if key else None) as client:
            yield client
    else:
        raise BadParameter("give --store or --url, not both")


ALL = (train, predict, score, boundary, models, export, copy)
