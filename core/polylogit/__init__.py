"""Polynomial logistic regression on numpy."""

from polylogit.errors import DataWarning, InvalidInput, LimitExceeded, PolylogitError
from polylogit.model import Model
from polylogit.options import Options
from polylogit.training import fit

__all__ = ["DataWarning", "InvalidInput", "LimitExceeded", "Model", "Options", "PolylogitError", "fit"]
