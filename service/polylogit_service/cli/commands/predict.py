"""`polylogit predict`. Scripts call it row by row, so against a server it loads no numpy and no schema."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from polylogit_service.cli import terminal
from polylogit_service.cli.flags import AsJson, Charset, ModelName, RowsFile, StoreFlag, UrlFlag
from polylogit_service.cli.predictions.csv_output import write_csv
from polylogit_service.cli.predictions.predictor import Predictor
from polylogit_service.cli.targets import open_routes

_OUTPUT_HELP = "Write this .csv or .parquet file instead. FILE may then be of any size."


def predict(
    model: ModelName,
    file: RowsFile,
    keep: Annotated[list[str] | None, Option(help="Copy this column of FILE to the output.")] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", dir_okay=False, help=_OUTPUT_HELP)] = None,
    charset: Charset = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
    **options: Any,
) -> None:
    if output:
        _check(output, as_json)
    with open_routes(store, url) as routes, terminal.spinner():
        predictor = Predictor(routes.ask, model, keep or (), proba, options)
        if output:
            from polylogit_service.cli.predictions.to_file import predict_to_file

            warnings = predict_to_file(predictor, file, charset, output)
        else:
            reply = predictor.reply(file, charset)
            warnings = [warning["message"] for warning in reply["warnings"]]
    if as_json:
        terminal.print_json(reply)
        return
    if not output:
        write_csv([predictor.columns(reply)], sys.stdout)
    terminal.warn(warnings)


def _check(output: Path, as_json: bool) -> None:
    if as_json:
        raise BadParameter("give --output or --json, not both")
    if output.suffix.lower() not in (".csv", ".parquet"):
        raise BadParameter("end the name in .csv or .parquet", param_hint="--output")
    if not output.parent.is_dir():
        raise BadParameter(f"there is no folder {output.parent}", param_hint="--output")
