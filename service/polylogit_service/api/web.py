"""The web page's files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

_FOLDER = Path(__file__).parents[1] / "web"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade would leave browsers with a mix of old and new modules
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> FileResponse:
    return asset("index.html")


@router.get("/web/{name}")
def asset(name: str) -> FileResponse:
    for path in _FOLDER.iterdir():  # the name is only ever compared, never joined to a path
        if path.name == name and path.suffix in _TYPES:
            return FileResponse(path, headers=_HEADERS, media_type=_TYPES[path.suffix])
    raise HTTPException(404)
