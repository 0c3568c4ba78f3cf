"""A model's effects, as numbers or as a picture."""

from polylogit.model import Model
from polylogit_service.operations.replies import Reply, plain
from polylogit_service.operations.submission import SentRows
from polylogit_service.schemas.effects import EffectsQuery
from polylogit_service.settings import Settings

_QUICK_CURVES = 100


def is_quick(model: Model) -> bool:
    """Whether the numbers are stored, and take a few milliseconds at most to write."""
    return model.dependence is not None and len(model.features) * len(model.theta) <= _QUICK_CURVES


def effects(model: Model, rows: SentRows, request: EffectsQuery, settings: Settings) -> Reply | bytes:
    """The picture if `format` asks for one."""
    if request.format == "json":
        return describe(model, request.feature)
    from polylogit_service.plots import render_effects

    return render_effects(model.effects(request.feature), model.layout.target, request.format)


def describe(model: Model, features: list[str] | None = None) -> Reply:
    reply: Reply = plain(model.effects(features))
    return reply
