"""What the routes have in common: how a body is read, what they are given, how they answer."""

from collections.abc import Callable, Container, Coroutine, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field

from demur.api.problems import documented
from demur.errors import InvalidInput, TooLarge
from demur.ledger.schema import MAX_ID
from demur.service.documents import limit_constraints, parse_json
from demur.service.line import Line


class _ParsedRequest(Request):
    """A request whose body is JSON whatever it said: `curl -d` calls everything a form."""

    def __init__(self, request: Request, content: bytes, document: Any) -> None:
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._content, self._document = content, document

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._document


class StrictJsonRoute(APIRoute):
    """Reads bodies as /predict does. FastAPI's own reader lets NaN and broken text through."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def parse_first(request: Request) -> Response:
            content = await request.body()
            document = parse_json(content)
            if isinstance(document, dict):  # Each such body is a policy, or holds one.
                limit = (await _line(request)).settings.max_constraints
                limit_constraints(document, limit)
                with under("policy"):
                    limit_constraints(document.get("policy"), limit)
            return await handle(_ParsedRequest(request, content, document))

        return parse_first


def new_router(tag: str) -> APIRouter:
    responses = documented(401, 403, 422, 503)
    return APIRouter(tags=[tag], route_class=StrictJsonRoute, responses=responses)


async def _line(request: Request) -> Line:
    line: Line = request.state.line
    return line


async def _author(request: Request) -> str | None:
    """The name of the caller's key, if there are keys."""
    return getattr(request.state, "author", None)


CurrentLine = Annotated[Line, Depends(_line)]
Author = Annotated[str | None, Depends(_author)]
PathId = Annotated[int, Path(ge=0, le=MAX_ID)]


class Cursor(BaseModel):
    """Where a page starts. Unknown parameters are refused, lest one be taken for a filter."""

    model_config = ConfigDict(extra="forbid")

    after: int = Field(default=0, ge=0, le=MAX_ID, description="The `next` of the page before.")
    limit: int = Field(default=100, ge=1, le=1000)


def own_body(schema: str, *tables: str, required: bool = True) -> dict[str, Any]:
    """Describes a body that the route reads for itself."""
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
    content |= {media_type: {"schema": {"type": "string"}} for media_type in tables}
    return {"requestBody": {"required": required, "content": content}}


def is_table(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("text/csv")


def answer(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """A JSON response. Bytes are JSON already."""
    body = content if isinstance(content, bytes) else orjson.dumps(content)
    return Response(body, status, headers, "application/json")


def listing(documents: list[bytes]) -> orjson.Fragment:
    """Serialised documents as an array, without parsing them again."""
    return orjson.Fragment(b"[" + b",".join(documents) + b"]")


@contextmanager
def under(member: str, *, beside: Container[str] = ()) -> Iterator[None]:
    """Say the faults found in a part of the body as faults of the whole.

    Those of the fields `beside` that part are left as they are.
    """
    try:
        yield
    except (InvalidInput, TooLarge) as error:
        if "field" in error.facts and error.facts["field"] not in beside:
            error.facts["field"] = f"{member}.{error.facts['field']}"
        raise
