"""The FastAPI application, put together from its parts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from starlette.types import ASGIApp

from polylogit_service.api import inference, models, openapi, prediction, status, training, web
from polylogit_service.api.direct import with_shortcuts
from polylogit_service.api.edge import Edge
from polylogit_service.api.metrics import Metrics
from polylogit_service.api.service import Service
from polylogit_service.jobs import Jobs, serving_pool, training_pool
from polylogit_service.settings import Settings
from polylogit_service.store import open_store

# Routes are tried in order, so the busiest come first.
_ROUTERS = (prediction.router, inference.router, status.router, training.router, models.router, web.router)


class App(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """`Edge` stands in for FastAPI's four layers of error handling."""
        service: Service = self.state.service
        routing = with_shortcuts(AsyncExitStackMiddleware(self.router), self.routes)
        return Edge(routing, service.settings, service.metrics)

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            self.openapi_schema = openapi.complete(super().openapi(), self.routes)
        return self.openapi_schema


def create_app(settings: Settings) -> FastAPI:
    store = open_store(settings.store, cache_bytes=settings.cache_bytes)
    serving = serving_pool(settings)
    jobs = Jobs(store, training_pool(settings), keep_for=settings.job_ttl_seconds)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with jobs:
            yield
            await serving.close()

    app = App(
        title="polylogit",
        version=version("polylogit"),
        description=openapi.DESCRIPTION,
        lifespan=lifespan,
        redirect_slashes=False,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = Service(settings, store, jobs, serving, Metrics())
    # include_router would wrap each route in the general handler that DirectRoute is there to avoid.
    app.router.routes[:0] = [route for router in _ROUTERS for route in router.routes]
    return app
