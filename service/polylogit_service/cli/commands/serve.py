"""`polylogit serve`: flags laid over the POLYLOGIT_* variables."""

from typing import Annotated

from typer import Context, Option

from polylogit_service import server
from polylogit_service.settings import Settings


def serve(
    context: Context,
    host: Annotated[str | None, Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, Option(help="Port to listen on.", show_default="8000")] = None,
    store: Annotated[
        str | None, Option(help="A folder or s3://bucket/prefix.", show_default="./models")
    ] = None,
    workers: Annotated[int | None, Option(help="Serving processes.", show_default="1")] = None,
    no_auth: Annotated[bool | None, Option("--no-auth", help="Serve beyond loopback with no key.")] = None,
    data_root: Annotated[str | None, Option(help="The folder or s3:// prefix that holds datasets.")] = None,
    dask: Annotated[str | None, Option(help="Address of a Dask scheduler that fits datasets.")] = None,
) -> None:
    server.serve(Settings(**{name: value for name, value in context.params.items() if value is not None}))
