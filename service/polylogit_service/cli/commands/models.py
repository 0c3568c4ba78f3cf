"""`polylogit models`"""

from typing import Annotated

from typer import Argument, BadParameter, Option

from polylogit_service.cli import display
from polylogit_service.cli.flags import AsJson, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_service


def models(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="Show this model's report.")] = None,
    tag: Annotated[
        list[str] | None, Option(help="List only models with this tag: NAME:VALUE, or NAME.")
    ] = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
) -> None:
    if model and tag:
        raise BadParameter("give MODEL or --tag, not both")
    with open_service(store, url) as service:
        if model:
            display.show(service.model(model), display.report, as_json)
        else:
            catalogue = display.Catalogue(models=list(service.models(tag or ())), aliases=service.aliases())
            display.show(catalogue, display.catalogue, as_json)
