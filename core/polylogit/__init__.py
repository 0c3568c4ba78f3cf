"""Polynomial logistic regression on numpy."""

from importlib import import_module
from typing import TYPE_CHECKING

from polylogit.errors import DamagedModel, DataWarning, InvalidInput, LimitExceeded, PolylogitError

if TYPE_CHECKING:
    from polylogit.model import Model, load
    from polylogit.options import Options
    from polylogit.training import fit

_MODULES = {"Model": "model", "load": "model", "Options": "options", "fit": "training"}

__all__ = [
    "DamagedModel",
    "DataWarning",
    "InvalidInput",
    "LimitExceeded",
    "Model",
    "Options",
    "PolylogitError",
    "fit",
    "load",
]


def __getattr__(name: str) -> object:
    """These load on first use, so that the client and the command line start without numpy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
