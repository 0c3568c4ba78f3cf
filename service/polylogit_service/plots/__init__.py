"""Pictures of boundaries and effects. Importing this package loads matplotlib, so import it on first use."""

from polylogit_service.plots.effects import render_effects
from polylogit_service.plots.figure import render

__all__ = ["render", "render_effects"]
