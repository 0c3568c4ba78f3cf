"""`polylogit boundary`"""

from pathlib import Path
from typing import Annotated, Any

from polylogit_service.cli import terminal
from polylogit_service.cli.flags import (
    Charset,
    ModelName,
    Output,
    StoreFlag,
    UrlFlag,
    file_argument,
    picture_format,
)
from polylogit_service.cli.targets import open_routes


def boundary(
    model: ModelName,
    output: Output,
    file: Annotated[Path | None, file_argument("[FILE]", "Labelled rows to draw on top.")] = None,
    charset: Charset = None,
    store: StoreFlag = None,
    url: UrlFlag = None,
    **options: Any,
) -> None:
    kind = picture_format(output)
    with open_routes(store, url) as routes, terminal.spinner():
        output.write_bytes(routes.ask("/boundary", model, file, format=kind, charset=charset, **options))
