"""`polylogit score`"""

from typing import Any

from polylogit_service.cli import display, terminal
from polylogit_service.cli.flags import AsJson, Charset, ModelName, RowsFile, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_routes
from polylogit_service.schemas.prediction import Score


def score(
    model: ModelName,
    file: RowsFile,
    charset: Charset = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
    **options: Any,
) -> None:
    with open_routes(store, url) as routes, terminal.spinner():
        reply = routes.ask("/score", model, file, charset=charset, **options)
    display.show(Score.model_validate_json(reply), display.score, as_json)
