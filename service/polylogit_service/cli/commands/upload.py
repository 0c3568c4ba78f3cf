"""`polylogit upload`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from polylogit.model import load
from polylogit_service.cli import display
from polylogit_service.cli.flags import AsJson, StoreFlag, UrlFlag, file_argument
from polylogit_service.cli.targets import open_service
from polylogit_service.store import check_alias


def upload(
    file: Annotated[Path, file_argument("FILE", "A JSON export, or a file that Python's model.save wrote.")],
    alias: Annotated[str | None, Option(help="Point this alias at the model.")] = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
) -> None:
    if alias:
        check_alias(alias)
    model = load(file)
    with open_service(store, url, create=True) as service:
        report = service.upload(model)
        display.show(report, display.report, as_json)
        if alias:
            service.set_alias(alias, report.model_id)
