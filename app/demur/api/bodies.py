"""Refuses a change whose body has been lost, or would be ignored.

A body may hold `dry_run` or a condition, so a change must not go ahead without it.
"""

from typing import Any

from fastapi import Request

from demur.documents import parse_document
from demur.errors import InvalidInput

_FORM = "application/x-www-form-urlencoded"


async def optional_document(request: Request) -> Any:
    """The body of a route that can do without one."""
    content = await request.body()
    if content.strip():
        return parse_document(content)
    if request.headers.get("content-type", "").startswith(_FORM):
        raise InvalidInput(
            "The body is empty, as from `curl -d` with a missing file or an unset variable, so "
            "nothing was done. For the defaults, send {}.",
            field="body",
        )
    return {}
