"""What routes are given beside a body: the line, the caller, ids and cursors."""

import re
from typing import Annotated, Any, Literal

from fastapi import Depends, Header, Path, Request
from pydantic import Field, ValidationInfo, WithJsonSchema, field_validator, model_validator
from starlette.types import Scope

from demur.api.idempotency import Idempotent
from demur.api.queries import ANY_CONTEXT
from demur.errors import InvalidInput
from demur.ledger.schema import MAX_ID
from demur.service.line import Line
from demur.service.log.feed import PageRequest
from demur.service.revisions.revising import Preconditions
from demur.shapes import Shape
from demur.tables.cells import quote
from demur.tables.schema.context import PREFIX, Context, context_columns, read_context

MAX_WAIT_SECONDS = 60
# Proxies that compress make a tag weak, and shells eat its quotes. It names the revision still.
_TAG = re.compile(r'(?:W/)?"?([0-9]{1,19})"?')


def line_of(scope: Scope) -> Line:
    """The line that a request is for. Routes and middleware get it in no other way."""
    line: Line = scope["state"]["line"]
    return line


async def _line(request: Request) -> Line:
    return line_of(request.scope)


async def _author(request: Request) -> str | None:
    """The name of the caller's key, if there are keys."""
    return getattr(request.state, "author", None)


CurrentLine = Annotated[Line, Depends(_line)]
Author = Annotated[str | None, Depends(_author)]
Id = Annotated[int, Field(ge=0, le=MAX_ID)]
PageSize = Annotated[int, Field(ge=1, le=1000)]
Order = Annotated[Literal["asc", "desc"], Field(description="`desc` pages back from the newest.")]
PathId = Annotated[int, Path(ge=0, le=MAX_ID)]


async def _preconditions(
    author: Author,
    idempotency_key: Idempotent,
    if_match: Annotated[
        str | None, Header(description="Change nothing unless this `ETag` is still the active one.")
    ] = None,
) -> Preconditions:
    if if_match is None or if_match.strip() == "*":
        return Preconditions(author, None, idempotency_key)
    tags = (_TAG.fullmatch(tag.strip()) for tag in if_match.split(","))
    return Preconditions(author, {int(tag[1]) for tag in tags if tag}, idempotency_key)


RevisionPreconditions = Annotated[Preconditions, Depends(_preconditions)]


class InContext(Shape):
    """Gathers the parameters `context.NAME=VALUE`."""

    context: Annotated[Context | None, WithJsonSchema({"type": "string"})] = Field(
        default=None,
        alias=ANY_CONTEXT,
        description="Only parts whose context has this value, as in `context.press=A`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, query: dict[str, Any]) -> dict[str, Any]:
        sent = {
            name: query[key][0] if isinstance(query[key], list) else query[key]  # Given twice.
            for name, key in context_columns(query, ()).items()
        }
        context = read_context(sent) or {}
        if empty := [PREFIX + name for name in sent if name not in context]:
            raise InvalidInput(f"The filter {quote(empty[0])} has no value.", field=empty[0])
        others = {key: value for key, value in query.items() if not key.startswith(PREFIX)}
        return others | {ANY_CONTEXT: context or None}


class Cursor(Shape):
    """Where a page starts. Unknown parameters are refused, lest one be taken for a filter."""

    after: Id = Field(default=0, description="The `next` of the page before.")
    limit: PageSize = 100


class HistoryCursor(Cursor):
    order: Order = "asc"
    condensed: bool = Field(
        default=False, description="Of several in a row with the cause `learn`, give only the last."
    )

    def how(self) -> dict[str, bool]:
        return {"falling": self.order == "desc", "condensed": self.condensed}


class Poll(Shape):
    after: Id | Literal["latest"] | None = Field(
        default=None, description="The `next` of the page before, or `latest` to start from now."
    )
    limit: PageSize = 100
    order: Order = "asc"
    wait: float = Field(
        default=0,
        ge=0,
        le=MAX_WAIT_SECONDS,
        allow_inf_nan=False,
        description="If nothing comes after the cursor yet, wait up to so many seconds for it.",
    )

    @field_validator("wait")
    @classmethod
    def _require_ascending(cls, wait: float, info: ValidationInfo) -> float:
        if wait and info.data.get("order") == "desc":
            raise ValueError("`order=desc` pages back, and never waits. Leave one of them out")
        return wait

    def page(self) -> PageRequest:
        return PageRequest(self.after, self.limit, self.order == "desc", self.wait)
