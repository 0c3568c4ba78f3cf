"""`polylogit export`"""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from polylogit_service.cli.flags import ModelName, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_service

_TEXT_FORMATS = ("sql", "json")


def export(
    model: ModelName,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="The file to write.")
    ] = None,
    format: Annotated[
        str | None, Option(help="onnx, sql or json.", show_default="by the file's suffix")
    ] = None,
    store: StoreFlag = None,
    url: UrlFlag = None,
    **options: Any,
) -> None:
    suffix = output.suffix.lower()[1:] if output else ""
    format = format or (suffix if suffix in _TEXT_FORMATS else "onnx")
    if not output and format not in _TEXT_FORMATS:
        raise BadParameter("give a file as --output, or --format sql or json to print the model")
    with open_service(store, url) as service:
        exported = service.export(
            model, format, **{name: texts[-1] for name, texts in options.items() if texts}
        )
    write = output.write_bytes if output else sys.stdout.buffer.write
    write(exported if isinstance(exported, bytes) else exported.encode())
