"""`polylogit coefficients`"""

from polylogit_service.cli import display, model_tables
from polylogit_service.cli.flags import AsJson, ModelName, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_service


def coefficients(
    model: ModelName, as_json: AsJson = False, store: StoreFlag = None, url: UrlFlag = None
) -> None:
    with open_service(store, url) as service:
        display.show(service.coefficients(model), model_tables.coefficients, as_json)
