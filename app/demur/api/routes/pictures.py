"""The pictures of decisions."""

from typing import Any

from fastapi import Response

from demur.api.parameters import CurrentLine, PathId
from demur.api.problem_details import documented
from demur.api.roles import READ
from demur.api.routing import new_router
from demur.service.log.pictures import References

router = new_router("decisions")

# An upload may be a valid picture and a page at once. No browser is to take it for the page.
_INERT = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "private, no-cache",
}
_PICTURE: dict[int | str, dict[str, Any]] = {200: {"content": {"image/*": {}}}} | documented(404)


@router.get("/decisions/{id}/image", READ, response_class=Response, responses=_PICTURE)
def get_image(id: PathId, line: CurrentLine) -> Response:
    """The picture, byte for byte as it was sent."""
    stored = line.pictures.as_sent(id)
    name = f"decision-{id}.{stored.media_type.removeprefix('image/')}"
    headers = _INERT | {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(stored.content, media_type=stored.media_type, headers=headers)


@router.get("/decisions/{id}/image/view", READ, response_class=Response, responses=_PICTURE)
def view_image(id: PathId, line: CurrentLine) -> Response:
    """The picture upright and in 8 bits, as a PNG or JPEG that any browser shows."""
    content, media_type = line.pictures.for_browser(id)
    return Response(content, media_type=media_type, headers=_INERT)


@router.get("/reviews/references", READ)
def get_references(line: CurrentLine) -> References:
    """A few small pictures of each class that has any."""
    return line.pictures.references()
