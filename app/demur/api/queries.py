"""Refuses a query parameter that a route would otherwise ignore.

A caller who sends `dry_run` or `since` believes that it has an effect. `Router` puts this check
before every route, and what a route takes is read from its signature.
"""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.routing import BaseRoute

from demur.errors import InvalidInput
from demur.tables.cells import quote
from demur.tables.schema.context import PREFIX

ANY_CONTEXT = f"{PREFIX}NAME"  # Stands for every parameter with that prefix.
_TRIALS = ("dry_run", "certify", "preview")
_BODY_FIELDS = ("model", "if_revision", "context")  # In a query they would do nothing.
_TABLE_OPTIONS = ("separator", "decimal", "encoding")


def meaningful_parameters(routes: Iterable[BaseRoute]) -> frozenset[str]:
    """The names that mean something on any of these routes, for `app.state.parameters`."""
    taken = [_taken(route.dependant) for route in routes if isinstance(route, APIRoute)]
    return frozenset(_fold(name) for names in (*taken, _TRIALS, _BODY_FIELDS) for name in names)


def is_table(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("text/csv")


def check_query(request: Request, *, strict: bool) -> None:
    """Unless `strict`, a name that means nothing on any route, like a cache-buster, passes."""
    is_write = request.method != "GET"
    if is_write and (header := next(filter(_is_dry_run, request.headers), None)):
        raise InvalidInput(
            f"There is no header {quote(header)}, so nothing was done. A route that has a dry "
            "run takes `dry_run` in its query or its body.",
            field=header,
        )
    if not request.scope["query_string"]:
        return
    taken = list(_taken(request.scope["route"].dependant))
    query = request.query_params
    for name in query:
        listed = ANY_CONTEXT if name.startswith(PREFIX) else name
        if listed not in taken:
            is_known = _fold(listed) in request.app.state.parameters
            if strict or is_known or (is_write and _is_like_dry_run(name)):
                raise InvalidInput(_not_taken(request, name, taken), field=name)
        elif len(set(query.getlist(name))) > 1:
            raise InvalidInput(f"The parameter `{name}` has several values. Give one.", field=name)
        elif name in _TABLE_OPTIONS and not is_table(request):
            raise InvalidInput(
                f"The parameter `{name}` is for a table, and this body is read as JSON. Leave it "
                "out, or send a table with `Content-Type: text/csv`.",
                field=name,
            )


def _not_taken(request: Request, name: str, taken: list[str]) -> str:
    route = f"{request.method} {request.scope['path']}"
    listed = ", ".join(f"`{each}`" for each in taken) or "none"
    detail = f"{route} has no parameter {quote(name)}, so nothing was done. It takes {listed}."
    if _fold(name) not in map(_fold, _TRIALS) or "certify" in taken:
        return detail
    if "dry_run" in taken:
        detail += " `dry_run=true` gives its preview."
    return f"{detail} To try a policy without applying it, send it to POST /constraints/preview."


def _taken(dependant: Dependant) -> Iterator[str]:
    for field in dependant.query_params:
        shape = field.field_info.annotation
        if isinstance(shape, type) and issubclass(shape, BaseModel):
            yield from (each.alias or name for name, each in shape.model_fields.items())
        else:
            yield field.alias
    for dependency in dependant.dependencies:
        yield from _taken(dependency)


def _is_dry_run(name: str) -> bool:
    return "dryrun" in _fold(name)


def _is_like_dry_run(name: str) -> bool:
    return _is_dry_run(name) or bool(get_close_matches(_fold(name), ["dryrun"], cutoff=0.65))


def _fold(name: str) -> str:
    """`dry-run` and `dryRun` are meant as `dry_run`."""
    return name.casefold().replace("_", "").replace("-", "")
