"""Routes that skip FastAPI's general machinery, which costs more than a one-row prediction does."""

from collections.abc import Awaitable, Iterable
from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send


class DirectRoute(APIRoute):
    """Solves no dependencies: its endpoint takes the request alone, validates it and returns a response."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.app = self._call

    async def _call(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)


def with_shortcuts(router: ASGIApp, routes: Iterable[BaseRoute]) -> ASGIApp:
    """Finds a direct route with a fixed path by one look-up, and leaves everything else to the router."""
    shortcuts = {
        (method, route.path): route
        for route in routes
        if isinstance(route, DirectRoute) and not route.param_convertors
        for method in route.methods or ()
    }

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if route := shortcuts.get((scope.get("method", ""), scope.get("path", ""))):
            scope["route"] = route
            return route.app(scope, receive, send)
        return router(scope, receive, send)

    return app
