"""The console's files. They say nothing of this line, and so need no key."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from demur.api.roles import PUBLIC
from demur.api.routing import Router

router = Router(APIRouter())

FOLDER = Path(__file__).parents[2] / "console"
_MEDIA_TYPES = {  # Windows' registry may say text/plain.
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".css": "text/css",
    ".html": "text/html",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # Asked after each time, so that no browser mixes the modules of two versions.
    "Cache-Control": "no-cache",
    # The report is shown in a frame that inherits this policy, and its styles are inline.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "frame-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}


class Files(StaticFiles):
    def file_response(self, full_path: Any, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(full_path, *arguments, **options)
        response.headers.update(_HEADERS)
        if media_type := _MEDIA_TYPES.get(Path(full_path).suffix):
            response.headers["Content-Type"] = f"{media_type}; charset=utf-8"
        return response


@router.get("/", PUBLIC, include_in_schema=False)
async def get_console() -> FileResponse:
    return FileResponse(FOLDER / "index.html", headers=_HEADERS)
