"""The arguments and flags that commands share."""

import inspect
import shutil
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeAlias, TypeVar

from typer import Argument, Context, Option

from polylogit_service.schemas.base import Request

Command = TypeVar("Command", bound=Callable[..., None])


def file_argument(metavar: str, help: str) -> Any:
    return Argument(
        metavar=metavar, help=help, exists=True, dir_okay=False, allow_dash=True, callback=_on_disk
    )


def _on_disk(context: Context, path: Path | None) -> Path | None:
    """Rows are read more than once, so what comes from a pipe is copied to a file."""
    if path is None or path.is_file():
        return path
    copy = Path(context.with_resource(TemporaryDirectory()), "rows")
    with (
        nullcontext(sys.stdin.buffer) if path == Path("-") else path.open("rb") as pipe,
        copy.open("wb") as file,
    ):
        shutil.copyfileobj(pipe, file)
    return copy


ModelName: TypeAlias = Annotated[str, Argument(metavar="MODEL", help="A model's ID or an alias.")]
RowsFile: TypeAlias = Annotated[Path, file_argument("FILE", "A CSV or Parquet file; - is standard input.")]
Output: TypeAlias = Annotated[Path, Option("--output", "-o", dir_okay=False, help="The file to write.")]
Charset: TypeAlias = Annotated[str | None, Option(help="A CSV file's encoding.", show_default="UTF-8")]
AsJson: TypeAlias = Annotated[bool, Option("--json", help="Print JSON, shaped like the service's reply.")]
Store: TypeAlias = Annotated[
    str | None,
    Option(help="A folder or s3://bucket/prefix to work on with no server.", show_default="./models"),
]
Url: TypeAlias = Annotated[
    str | None, Option(help="A server to work on instead. Its key is read from POLYLOGIT_API_KEY.")
]

# These come from the command's own arguments, or exist only in JSON bodies and on servers.
_NOT_FLAGS = {"model_id", "format", "X", "y", "columns", "dataset"}


def with_options_of(schema: type[Request]) -> Callable[[Command], Command]:
    """Turns a command's `**options` into a flag for each option of the request.

    Values stay text, and the service's one parser reads them as it reads a form.
    """

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters
        flags = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=Option(
                    None,
                    f"--{name.replace('_', '-')}",
                    metavar="VALUE",
                    help=field.description,
                    rich_help_panel="Options of the request (repeat a flag to give a list)",
                ),
                annotation=list[str] | None,
            )
            for name, field in schema.model_fields.items()
            if name not in _NOT_FLAGS and name not in own
        ]
        named = [parameter for parameter in own.values() if parameter.kind != parameter.VAR_KEYWORD]
        command.__signature__ = inspect.Signature([*named, *flags])  # type: ignore[attr-defined]
        return command

    return decorate
