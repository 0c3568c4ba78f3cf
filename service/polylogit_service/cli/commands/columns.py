"""`polylogit columns`"""

from typing import Any

from polylogit_service.cli import display, terminal
from polylogit_service.cli.flags import AsJson, Charset, RowsFile, UrlFlag
from polylogit_service.cli.targets import open_service


def columns(
    file: RowsFile, charset: Charset = None, as_json: AsJson = False, url: UrlFlag = None, **options: Any
) -> None:
    if url is None:  # with no store, which this command does not need
        from polylogit_service.cli.local import LocalService

        with terminal.spinner():
            reply = LocalService.columns(file, charset=charset, **options)
    else:
        with open_service(None, url) as service, terminal.spinner():
            reply = service.columns(file, charset=charset, **options)
    display.show(reply, display.columns, as_json)
