"""`polylogit explain`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from polylogit_service.cli import display, model_tables, terminal
from polylogit_service.cli.flags import AsJson, Charset, ModelName, RowsFile, StoreFlag, UrlFlag
from polylogit_service.cli.predictions.csv_output import write_csv
from polylogit_service.cli.predictions.predictor import NamedColumn
from polylogit_service.cli.targets import open_routes
from polylogit_service.schemas.prediction import Explanation


def explain(
    model: ModelName,
    file: RowsFile,
    top: Annotated[int, Option(min=1, help="The most reasons to give for a row.")] = 3,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="A CSV file for the reasons of all rows.")
    ] = None,
    charset: Charset = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
    **options: Any,
) -> None:
    options["contributions"] = options.get("contributions") or as_json
    with open_routes(store, url) as routes, terminal.spinner():
        reply = Explanation.model_validate_json(
            routes.ask("/explain", model, file, top=top, charset=charset, **options)
        )
    if output:
        with output.open("w", encoding="utf-8", newline="") as csv_file:
            write_csv([_columns(reply)], csv_file)
        terminal.warn(notice.message for notice in reply.warnings)
    else:
        display.show(reply, model_tables.reasons, as_json)


def _columns(reply: Explanation) -> list[NamedColumn]:
    reasons = reply.reasons or []
    return [("prediction", reply.predictions or [])] + [
        (f"{title}_{rank + 1}", [getattr(row[rank], name) if rank < len(row) else None for row in reasons])
        for rank in range(max(map(len, reasons), default=0))
        for title, name in (("reason", "feature"), ("value", "value"), ("contribution", "contribution"))
    ]
