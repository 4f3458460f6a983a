"""Turns every failure into an RFC 9457 problem document."""

from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from demur.api.inference import is_inference
from demur.documents import invalid_input
from demur.errors import DemurError, InvalidInput

MEDIA_TYPE = "application/problem+json"

STATUSES = {
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "infeasible": 409,
    "insufficient_data": 409,
    "worse_model": 409,
    "model_mismatch": 409,
    "stale_dry_run": 409,
    "ambiguous_ref": 409,
    "cursor_ahead": 409,
    "not_pending": 409,
    "idempotency_conflict": 409,
    "cursor_pruned": 410,
    "stale_revision": 412,
    "stale_outcome": 412,
    "too_large": 413,
    "invalid_request": 422,
    # Not a 5xx, which tells a client to try again: the same policy would take as long again.
    "solve_timeout": 422,
    "overloaded": 503,
    "storage_unavailable": 503,
    "missing_extra": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel, extra="allow"):
    """What went wrong. Some codes bring further members, such as a refusal's `nearest`."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable: branch on this.")
    detail: str = Field(description="The cause and the remedy, for people.")
    field: str | None = Field(default=None, description="The dotted path of the field at fault.")


def problem_details(error: DemurError) -> dict[str, Any]:
    return problem_document(STATUSES.get(error.code, 500), error.code, error.detail) | error.facts


def problem_response(error: DemurError) -> Response:
    document = problem_details(error)
    return _ProblemResponse(document, _HEADERS.get(document["status"]))


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's `responses` for these statuses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {
            "description": ", ".join(
                f"`{code}`" for code, its in STATUSES.items() if its == status
            ),
            "content": content,
        }
        for status in statuses
    }


def handle_errors(app: FastAPI) -> None:
    """Have `app` answer each kind of failure with a problem document."""

    @app.exception_handler(DemurError)
    async def ours(request: Request, error: DemurError) -> Response:
        _spell_as_parameters(error, request)
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = error.errors()
        source = faults[0]["loc"][0]
        sources = {"body": error.body, "query": request.query_params, "path": request.path_params}
        inside = [{**each, "loc": each["loc"][1:]} for each in faults if each["loc"][0] == source]
        return problem_response(invalid_input(inside, sources.get(source, request.headers)))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        detail = (
            f"{request.method} {request.scope['path']}: {error.detail}. /docs lists the routes."
        )
        return _ProblemResponse(
            problem_document(error.status_code, code, detail), dict(error.headers or {})
        )

    @app.exception_handler(ClientDisconnect)
    async def gone(_request: Request, _error: ClientDisconnect) -> Response:
        return problem_response(InvalidInput("The body was cut short.", field="body"))

    @app.exception_handler(Exception)
    async def unforeseen(_request: Request, _error: Exception) -> Response:
        return internal_error()


def internal_error() -> Response:
    return _ProblemResponse(
        problem_document(500, "internal", "demur failed. Its log has the cause."), None
    )


def _spell_as_parameters(error: DemurError, request: Request) -> None:
    """Name the error's options as query parameters, and advise only those that the route has."""
    route = request.scope.get("route")
    fields = route.dependant.query_params if isinstance(route, APIRoute) else []
    phrases = {field.alias: f"the parameter `{field.alias}`" for field in fields}
    error.spell_options(lambda option: phrases.get(option.name))
    if error.message.starts_with_option:
        error.detail = error.detail[0].upper() + error.detail[1:]


def problem_document(status: int, code: str, detail: str) -> dict[str, Any]:
    title = HTTPStatus(status).phrase
    problem = Problem(type="about:blank", title=title, status=status, code=code, detail=detail)
    return problem.model_dump(exclude_none=True)


class _ProblemResponse(Response):
    """A problem document, or `{"error": ...}` on the routes of the Open Inference Protocol."""

    def __init__(self, document: dict[str, Any], headers: dict[str, str] | None) -> None:
        super().__init__(orjson.dumps(document), document["status"], headers, MEDIA_TYPE)
        self._detail, self._given_headers = document["detail"], headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if is_inference(scope["path"]):
            plain = JSONResponse({"error": self._detail}, self.status_code, self._given_headers)
            await plain(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)
