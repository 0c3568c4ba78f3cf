"""The `polylogit` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer
from pydantic import ValidationError

from polylogit.errors import PolylogitError
from polylogit_service.cli.serve import serve


def _program(show: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Train, explain and serve polynomial logistic regression."""
    if show:
        typer.echo(f"polylogit {version('polylogit')}")
        raise typer.Exit


def main() -> None:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_program)
    app.command()(serve)
    if sys.argv[1:2] != ["serve"]:  # the server starts without httpx and Rich, which only these use
        from polylogit_service.cli import commands

        for command in commands.ALL:
            app.command()(command)
    try:
        app()
    except (PolylogitError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ValidationError as error:
        first = error.errors()[0]  # the message alone: the input may hold a key
        sys.exit(": ".join(["Error", *map(str, first["loc"][:1]), first["msg"]]))
