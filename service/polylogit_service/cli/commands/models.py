"""`polylogit models`"""

from typing import Annotated

from typer import Argument

from polylogit_service.cli import display
from polylogit_service.cli.flags import AsJson, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_service


def models(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="Show this model's report.")] = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
) -> None:
    with open_service(store, url) as service:
        if model:
            display.show(service.model(model), display.report, as_json)
        else:
            catalogue = display.Catalogue(models=list(service.models()), aliases=service.aliases())
            display.show(catalogue, display.catalogue, as_json)
