"""`polylogit drift`"""

from collections.abc import Iterator
from typing import Annotated, Any

from rich.table import Table
from typer import Exit, Option

from polylogit_service.cli import display, terminal
from polylogit_service.cli.flags import AsJson, Charset, ModelName, RowsFile, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_routes
from polylogit_service.schemas.prediction import Drift

_DRIFTED = 3  # 1 is an error, and 2 a wrong use of the command


def drift(
    model: ModelName,
    file: RowsFile,
    check: Annotated[bool, Option("--check", help="Exit with status 3 if anything has drifted.")] = False,
    charset: Charset = None,
    as_json: AsJson = False,
    store: StoreFlag = None,
    url: UrlFlag = None,
    **options: Any,
) -> None:
    with open_routes(store, url) as routes, terminal.spinner():
        reply = Drift.model_validate_json(routes.ask("/drift", model, file, charset=charset, **options))
    display.show(reply, _tables, as_json)
    if check and reply.drifted:
        raise Exit(_DRIFTED)


def _tables(reply: Drift) -> Iterator[Table]:
    rows = [
        [
            each.feature,
            each.psi,
            f"{each.missing_share:.1%}",
            f"{each.unseen_share:.1%}",
            "yes" * each.drifted,
        ]
        for each in reply.features
    ]
    scores = ["(the scores)", reply.scores.psi, "", "", "yes" * reply.scores.drifted]
    yield display.table_of(["column", "PSI", "missing", "unseen", "drifted"], [*rows, scores])
