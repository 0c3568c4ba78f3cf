"""The route that shows how a model's score depends on each column."""

from fastapi import APIRouter, Request, Response

from polylogit_service.api.examples import ModelId
from polylogit_service.api.intake import read_options
from polylogit_service.api.openapi import takes
from polylogit_service.api.responses import FORMATS, PICTURES, respond
from polylogit_service.api.service import Current, while_connected
from polylogit_service.operations import effects
from polylogit_service.operations.calls import answer
from polylogit_service.schemas.effects import EffectsQuery, ModelEffects

router = APIRouter(tags=["Using a model"])


@router.get("/models/{model_id}/effects", response_model=ModelEffects, responses=PICTURES)
@takes(EffectsQuery, {"format": "png"})
async def get_effects(model_id: ModelId, request: Request, service: Current) -> Response:
    """Each column's effect on the score, with a 95% band, and the strongest pairs of columns."""
    query = await read_options(request, EffectsQuery)
    stored = await service.find(model_id)
    call = (effects.effects, stored, None, query, service.settings)
    if query.format == "json" and effects.is_quick(stored.model):
        body = answer(*call)
    else:
        body = await while_connected(request, service.compute(answer, *call))
    return respond(body, FORMATS[query.format])
