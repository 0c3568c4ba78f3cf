"""`polylogit train`"""

from typing import Annotated, Any

from typer import Option

from polylogit_service.cli import display, terminal
from polylogit_service.cli.flags import AsJson, Charset, RowsFile, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_service
from polylogit_service.store import check_alias


def train(
    file: RowsFile,
    target: Annotated[str, Option(help="The column that holds the labels.")],
    alias: Annotated[str | None, Option(help="Point this alias at the new model.")] = None,
    charset: Charset = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
    **options: Any,
) -> None:
    if alias:
        check_alias(alias)  # before the work, not after it
    with open_service(store, url, create=True) as service:
        with terminal.progress_bar() as progress:
            report = service.train(file, target=target, charset=charset, progress=progress, **options)
        display.show(report, display.report, as_json)
        if alias:
            service.set_alias(alias, report.model_id)
