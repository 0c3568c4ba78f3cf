"""Finds the kinds of column and of transform, so that adding one takes nothing but its file."""

from functools import cache
from importlib import import_module
from inspect import isabstract
from pkgutil import iter_modules
from typing import Any


@cache
def kinds_of(base: type) -> tuple[Any, ...]:
    """The concrete subclasses of `base` in the package that defines it."""
    package = import_module(base.__module__.rpartition(".")[0])
    for module in iter_modules(package.__path__, f"{package.__name__}."):
        import_module(module.name)
    return tuple(kind for kind in _descendants(base) if not isabstract(kind))


def _descendants(base: type) -> list[type]:
    children: list[type] = base.__subclasses__()
    return [kind for child in children for kind in (child, *_descendants(child))]
