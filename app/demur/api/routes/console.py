"""The console's files. They say nothing of this line, and so need no key."""

import mimetypes
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from demur.api.roles import PUBLIC
from demur.api.routing import Router

router = Router(APIRouter())

_FOLDER = Path(__file__).parents[2] / "console"
_MEDIA_TYPES = {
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


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def files() -> StaticFiles:
    for ending, media_type in _MEDIA_TYPES.items():  # Windows' registry may say text/plain.
        mimetypes.add_type(media_type, ending)
    return _Files(directory=_FOLDER)


@router.get("/", PUBLIC, include_in_schema=False)
async def get_console() -> FileResponse:
    return FileResponse(_FOLDER / "index.html", headers=_HEADERS)
