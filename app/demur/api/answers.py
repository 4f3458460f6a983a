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

from demur.api.schemas.policies import Preview, Revision
from demur.ledger.control import revisions
from demur.ledger.times import stamp
from demur.rules.results.forecasts import monotone
from demur.rules.results.results import Forecast, Refusal, Solution, raise_if_refused
from demur.service.stated import NOTICE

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


def revision_document(revision: revisions.Revision, notices: Sequence[str] = ()) -> dict[str, Any]:
    return as_document(Revision, revision, notices=notices, stated=NOTICE not in notices)


def tagged(revision: revisions.Revision, notices: Sequence[str] = (), **more: Any) -> Response:
    headers = {"ETag": f'"{revision.revision}"'}
    return answer(revision_document(revision, notices) | more, headers=headers)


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
    """What a PUT would answer. A refusal is raised, as it would be."""
    accepted = raise_if_refused(output)
    return dict.fromkeys(Preview.model_fields) | {
        "model": model,
        "policy": accepted.policy.model_dump(mode="json"),
        "result": accepted.result.model_dump(mode="json"),
        "notices": [],
        "stated": True,
    }


def frontier_document(
    values: list[float], outputs: list[Solution | Forecast | Refusal]
) -> dict[str, Any]:
    """A certified point stays as a PUT would give it; forecasts are made monotone."""
    forecasts = [each.result if isinstance(each, Forecast) else None for each in outputs]
    points = []
    for value, output, forecast in zip(values, outputs, monotone(values, forecasts), strict=True):
        point: dict[str, Any] = {"value": value, "result": None, "refusal": None}
        if isinstance(output, Refusal):
            point["refusal"] = output.model_dump(mode="json")
        else:
            point["result"] = (forecast or output.result).model_dump(mode="json")
        points.append(point)
    return {"points": points}
