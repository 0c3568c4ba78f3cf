"""`polylogit predict`. Scripts call it row by row, so against a server it loads no numpy or pydantic."""

import json
from typing import Annotated, Any

from typer import Option

from polylogit_service.cli import csv_output, terminal
from polylogit_service.cli.flags import AsJson, Charset, ModelName, RowsFile, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_routes


def predict(
    model: ModelName,
    file: RowsFile,
    keep: Annotated[list[str] | None, Option(help="Copy this column of FILE to the output.")] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    charset: Charset = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
    **options: Any,
) -> None:
    header, sheet = options.get("header"), options.get("sheet")
    with open_routes(store, url) as routes, terminal.spinner():
        reply = json.loads(routes.ask("/predict", model, file, charset=charset, **options))
        kept = {}
        if keep:
            from polylogit_service.cli.kept_columns import read_columns

            reply["kept"] = kept = read_columns(file, keep, charset, header and header[0], sheet and sheet[0])
        columns: list[csv_output.NamedColumn] = [*kept.items(), ("prediction", reply["predictions"])]
        if proba:  # by ID, in case the alias has just moved
            more = json.loads(
                routes.ask(
                    "/predict_proba", reply["model_id"], file, charset=charset, header=header, sheet=sheet
                )
            )
            reply |= {name: more[name] for name in ("classes", "probabilities")}
            columns += csv_output.probability_columns(more["classes"], more["probabilities"])
    csv_output.check_lengths(columns)
    if as_json:
        terminal.print_json(reply)
    else:
        csv_output.write(columns)
        terminal.warn(warning["message"] for warning in reply["warnings"])
