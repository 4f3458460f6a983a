"""Makes routers, whose routes declare who may use them and check what they are sent.

A body may hold `dry_run` or a condition, so a change never goes ahead without the one that was
meant, nor with one that it would ignore.
"""

from collections.abc import Callable, Container, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from demur.api.parameters import line_of
from demur.api.problem_details import documented
from demur.api.queries import check_query
from demur.api.roles import OPERATE, Access
from demur.documents import parse_document
from demur.errors import InvalidInput, TooLarge
from demur.rules.policy.parsing import limit_constraints

F = TypeVar("F", bound=Callable[..., Any])

_FORM = "application/x-www-form-urlencoded"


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


class _StrictJsonRoute(APIRoute):
    """Reads bodies as /predict does. FastAPI's own reader lets NaN and broken text through."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle
        is_required = self.body_field.field_info.is_required()

        async def parse_first(request: Request) -> Response:
            content, document = await request.body(), None
            if is_required or content.strip():
                document = _read_object(request, content)
            elif request.headers.get("content-type", "").startswith(_FORM):
                raise InvalidInput(
                    "The body is empty, as from `curl -d` with a missing file or an unset "
                    "variable, so nothing was done. For the defaults, send {}.",
                    field="body",
                )
            return await handle(_ParsedRequest(request, content, document))

        return parse_first


def _read_object(request: Request, content: bytes) -> dict[str, Any]:
    """A JSON object. If it is a policy or holds one, that is within its limit of constraints."""
    document = parse_document(content)
    if not isinstance(document, dict):
        raise InvalidInput("The body must be a JSON object.", field="body")
    limit = line_of(request.scope).settings.max_constraints
    limit_constraints(document, limit)
    with under("policy"):
        limit_constraints(document.get("policy"), limit)
    return document


async def _refuse_unread_body(request: Request) -> None:
    if request.scope["route"].body_field is not None:
        return
    if b"".join((await request.body()).split()) not in (b"", b"{}", b"null"):
        route = f"{request.method} {request.scope['path']}"
        raise InvalidInput(f"{route} takes no body, so nothing was done.", field="body")


class Router:
    """FastAPI's router, on which every route has to declare who may use it.

    Every route also has its query checked: see `demur.api.queries`. A body that may be left out
    is declared as `Annotated[ItsShape, Body(default_factory=ItsShape)]`.
    """

    def __init__(self, api: APIRouter) -> None:
        self.api = api
        self.access: dict[tuple[str, str], Access] = {}
        self.own_bodies: list[type[BaseModel]] = []

    def route(self, method: str, path: str, access: Access, **options: Any) -> Callable[[F], F]:
        self.access[method, path] = access
        if access.roles is None:
            options["openapi_extra"] = {"security": []}

        async def check(request: Request) -> None:
            check_query(request, strict=access == OPERATE)
            if access == OPERATE and "openapi_extra" not in options:
                await _refuse_unread_body(request)

        options["dependencies"] = [Depends(check), *options.get("dependencies", ())]
        return self.api.api_route(path, methods=[method], **options)

    def get(self, path: str, access: Access, **options: Any) -> Callable[[F], F]:
        return self.route("GET", path, access, **options)

    def post(self, path: str, access: Access, **options: Any) -> Callable[[F], F]:
        return self.route("POST", path, access, **options)

    def put(self, path: str, access: Access, **options: Any) -> Callable[[F], F]:
        return self.route("PUT", path, access, **options)

    def delete(self, path: str, access: Access, **options: Any) -> Callable[[F], F]:
        return self.route("DELETE", path, access, **options)

    def own_body(self, shape: type[BaseModel], *tables: str) -> dict[str, Any]:
        """The `openapi_extra` for a body that a route reads for itself, as JSON or as a table."""
        self.own_bodies.append(shape)
        content = {
            "application/json": {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}},
            **{media_type: {"schema": {"type": "string"}} for media_type in tables},
        }
        return {"requestBody": {"required": True, "content": content}}


def new_router(*tags: str) -> Router:
    responses = documented(401, 403, 422, 503)
    return Router(APIRouter(tags=[*tags], route_class=_StrictJsonRoute, responses=responses))


@contextmanager
def under(member: str, *, beside: Container[str] = ()) -> Iterator[None]:
    """Say the faults found in a member of the body as faults of the whole.

    Those of the fields `beside` that member are left as they are.
    """
    try:
        yield
    except (InvalidInput, TooLarge) as error:
        if "field" in error.facts and error.facts["field"] not in beside:
            error.facts["field"] = f"{member}.{error.facts['field']}"
        raise
