"""Pictures of a boundary. Importing this package loads matplotlib, so import it on first use."""

from polylogit_service.plots.figure import render

__all__ = ["render"]
