"""Routes for probes and monitoring."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from polylogit_service.api import traffic
from polylogit_service.api.service import Current
from polylogit_service.schemas.base import Status

router = APIRouter(tags=["Operations"])


@router.get("/health")
async def health() -> Status:
    """The process is alive."""
    return Status(status="ok")


@router.get("/ready")
async def ready(service: Current) -> Status:
    """The store can be reached."""
    await service.readiness.check()
    return Status(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(service: Current) -> Response:
    """Request counts and times over all workers, for Prometheus."""
    return Response(service.traffic.exposition(), media_type=traffic.MEDIA_TYPE)
