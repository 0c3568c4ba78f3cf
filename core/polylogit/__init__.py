"""Polynomial logistic regression on numpy."""

from polylogit.errors import DamagedModel, DataWarning, InvalidInput, LimitExceeded, PolylogitError
from polylogit.model import Model, load
from polylogit.options import Options
from polylogit.training import fit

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
