"""How far a fit has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float], None]  # is told each stage's name and the share that is done

_WIDTH = 30


@contextmanager
def shown(progress: Progress | bool | None) -> Iterator[Progress | None]:
    """True is a bar on standard error, which a terminal and a notebook both redraw in place."""
    if progress is not True:
        yield progress or None
        return
    try:
        yield _draw
        _draw("done", 1.0)
    finally:
        print(file=sys.stderr)


def _draw(stage: str, share: float) -> None:
    print(
        f"\r[{'#' * round(share * _WIDTH):<{_WIDTH}}] {share:4.0%} {stage:<12}",
        end="",
        file=sys.stderr,
        flush=True,
    )
