"""Responses that need a header or a status of their own, or whose JSON is made already."""

from typing import Any

import orjson
from fastapi import Response
from pydantic import BaseModel

from demur.service.revisions.resources import Revision

PAGE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
}


def answer(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """A JSON response. Bytes are JSON already."""
    if isinstance(content, BaseModel):
        content = content.model_dump_json().encode()
    body = content if isinstance(content, bytes) else orjson.dumps(content)
    return Response(body, status, headers, "application/json")


def listing(documents: list[bytes]) -> orjson.Fragment:
    """Serialised documents as an array, without parsing them again."""
    return orjson.Fragment(b"[" + b",".join(documents) + b"]")


def tagged(revision: Revision) -> Response:
    return answer(revision, headers={"ETag": f'"{revision.revision}"'})
