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
    """Finds direct routes itself, and leaves everything else to the router."""
    direct = [
        (method, route)
        for route in routes
        if isinstance(route, DirectRoute)
        for method in route.methods or ()
    ]
    fixed = {(method, route.path): route for method, route in direct if not route.param_convertors}
    templated = [(method, route) for method, route in direct if route.param_convertors]

    def find(scope: Scope) -> DirectRoute | None:
        method, path = scope.get("method", ""), scope.get("path", "")
        if route := fixed.get((method, path)):
            return route
        for its_method, route in templated:
            if its_method == method and (match := route.path_regex.match(path)):
                scope["path_params"] = match.groupdict()
                return route
        return None

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if route := find(scope):
            scope["route"] = route
            return route.app(scope, receive, send)
        return router(scope, receive, send)

    return app
