"""The statement for a period."""

from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from demur.api.answers import PAGE_HEADERS, answer
from demur.api.parameters import CurrentLine, InContext
from demur.api.roles import READ
from demur.api.routing import new_router
from demur.service.statement.document import parse_period
from demur.service.statement.resources import Statement

router = new_router("monitor")


class StatementQuery(InContext):
    """Unknown parameters are refused, lest a misspelt time give the whole log."""

    since: str | None = Field(
        default=None,
        description="At this date or time or later. It is in UTC unless it has an offset.",
        examples=["2026-03-01"],
    )
    until: str | None = Field(default=None, description="Before this one.", examples=["2026-04-01"])
    format: Literal["json", "html", ""] = "json"


@router.get(
    "/statement",
    READ,
    response_model=Statement,
    responses={200: {"content": {"application/json": {}, "text/html": {}}}},
)
async def get_statement(line: CurrentLine, query: Annotated[StatementQuery, Query()]) -> Response:
    """What the audits prove about each limit in a period, or with no times in the whole log.

    `format=html` gives one self-contained page, to print or to send.
    """
    wanted = parse_period(query.since, query.until, "`{}`", query.context)
    as_page = query.format == "html"
    body = await line.statements.write(wanted, as_page=as_page)
    return HTMLResponse(body, headers=PAGE_HEADERS) if as_page else answer(body)
