"""`polylogit effects`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from polylogit_service.cli import display, model_tables, terminal
from polylogit_service.cli.flags import AsJson, ModelName, StoreFlag, UrlFlag, picture_format
from polylogit_service.cli.targets import open_service


def effects(
    model: ModelName,
    feature: Annotated[list[str] | None, Option(help="Show this column in full. Repeat for more.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="A .png, .svg or .json file to write.")
    ] = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
) -> None:
    with open_service(store, url) as service:
        if output:
            with terminal.spinner():
                output.write_bytes(service.plot_effects(model, feature, format=picture_format(output)))
        else:
            tables = model_tables.effect_values if feature else model_tables.effect_overview
            display.show(service.effects(model, feature), tables, as_json)
