"""JSON on standard output; warnings and progress on standard error. Rich loads only if it has to draw."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Timer
from typing import Any

from typer import secho

_SPINNER_DELAY = 0.3  # seconds


def print_json(document: Any) -> None:
    print(json.dumps(document))


def printable(text: str) -> str:
    """Never a terminal's control sequence, whatever a name or label holds."""
    return text if text.isprintable() else repr(text)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        secho(printable(f"Warning: {message}"), err=True, fg="yellow")


def note(messages: Iterable[str]) -> None:
    for message in messages:
        secho(printable(message), err=True, dim=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


@contextmanager
def spinner() -> Iterator[None]:
    """Shows on a terminal, once the work has lasted long enough to notice."""

    def show() -> None:
        from rich.console import Console

        shown.enter_context(Console(stderr=True).status("working"))

    with ExitStack() as shown:
        if sys.stderr.isatty():
            (timer := Timer(_SPINNER_DELAY, show)).start()
        try:
            yield
        finally:
            if sys.stderr.isatty():
                timer.cancel()
                timer.join()
