"""Turns records into JSON responses.

Stored policies and results are sent as they were stored. They never pass through today's models,
which would fill in fields that an old revision did not have.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import orjson
from fastapi import Response
from pydantic import BaseModel

from demur.ledger.times import stamp
from demur.rules.results.results import Forecast, Refusal, Solution
from demur.service.revisions.resources import Revision, preview_of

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


def tagged(revision: Revision, notices: Sequence[str] = (), **more: Any) -> Response:
    document = revision.with_notices(*notices).model_dump(mode="json") | more
    return answer(document, headers={"ETag": f'"{revision.revision}"'})


def as_document(shape: type[BaseModel], record: object, **given: Any) -> dict[str, Any]:
    """The members of a ledger record that `shape` has, apart from those that are `given`."""
    values = {
        name: given[name] if name in given else getattr(record, name) for name in shape.model_fields
    }
    return {
        name: stamp(value) if isinstance(value, datetime) else value
        for name, value in values.items()
    }


def preview_document(model: str, output: Solution | Forecast | Refusal) -> dict[str, Any]:
    return preview_of(model, output).model_dump(mode="json")
