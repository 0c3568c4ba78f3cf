"""The files of the web page and of /docs."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; img-src 'self'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> FileResponse:
    return asset("index.html")


@router.get("/docs")
def docs() -> FileResponse:
    response = asset("docs.html")
    response.headers["Content-Security-Policy"] += (
        " data: blob:"  # Swagger UI's icons, and pictures in replies
    )
    return response


@router.get("/web/{name:path}")
def asset(name: str) -> FileResponse:
    headers = {
        "Content-Security-Policy": _POLICY,
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",  # or an upgrade would leave browsers with a mix of old and new modules
    }
    if not (path := _assets().get(name)):  # the name is only ever looked up, never joined to a path
        raise HTTPException(404)
    return FileResponse(path, headers=headers, media_type=_TYPES[path.suffix])


@cache
def _assets() -> dict[str, Path]:
    folders = (Path(str(files("fastapi_swagger.resources"))), Path(__file__).parents[1] / "web")
    return {
        path.relative_to(folder).as_posix(): path
        for folder in folders
        for path in folder.rglob("*")
        if path.suffix in _TYPES
    }
