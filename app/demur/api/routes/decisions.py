"""Reads the log of decisions."""

from dataclasses import fields
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from demur.api.answers import answer
from demur.api.parameters import CurrentLine, Id, InContext, PathId, Poll
from demur.api.problem_details import documented
from demur.api.roles import READ
from demur.api.routing import new_router
from demur.deciding.fields import Decision, Kind
from demur.ledger.log.search import Filter
from demur.ledger.times import Bound
from demur.service.log.log import LoggedDecision
from demur.shapes import Resource

router = new_router("decisions")


class DecisionPage(Resource):
    decisions: list[Decision]
    next: int = Field(description="The last id scanned: the `after` of the next request.")
    ledger: str = Field(description="Changes if the database is replaced.")
    notices: list[str] = Field(default=[], description="If a restore has undone what was read.")


class Filters(InContext):
    """Unknown parameters are refused, lest a misspelt filter let everything through."""

    decision: Kind | None = None
    ref: str | None = Field(default=None, pattern=r"^[^\x00]*$")
    revision: Id | None = None
    audit: bool | None = None
    pending: bool | None = Field(
        default=None, description="The review queue: the held parts with no outcome."
    )
    hold: bool | None = Field(default=None, description="Those that a person should see.")
    answered: bool | None = Field(
        default=None, description="Those with an outcome, or with another decision in their place."
    )
    since: Bound | None = Field(default=None, description="At this time or later.")
    until: Bound | None = Field(default=None, description="Before this time.")

    def wanted(self) -> Filter:
        return Filter(**{field.name: getattr(self, field.name) for field in fields(Filter)})


class DecisionCursor(Filters, Poll):
    pass


class ExportQuery(Filters):
    format: Literal["csv"] = "csv"
    after: Id | None = Field(default=None, description="Only ids above this one.")


@router.get("/decisions", READ, response_model=DecisionPage, responses=documented(409, 410))
async def list_decisions(line: CurrentLine, cursor: Annotated[DecisionCursor, Query()]) -> Response:
    """Follow the log. A client that passes each `next` on as `after` sees every decision once."""
    page = await line.log.page_decisions(cursor.page(), cursor.wanted())
    found = {"decisions": page.documents, "next": page.next, "ledger": page.ledger}
    return answer(found | ({"notices": page.notices} if page.notices else {}))


@router.get(
    "/decisions/export",
    READ,
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
    | documented(409, 410),
)
def export_decisions(line: CurrentLine, export: Annotated[ExportQuery, Query()]) -> Response:
    """The decisions that are in the log now, with their features, as a table."""
    chunks = line.log.export(export.after, export.wanted())
    headers = {"Content-Disposition": 'attachment; filename="decisions.csv"'}
    return StreamingResponse(chunks, headers=headers, media_type="text/csv")


@router.get("/decisions/{id}", READ, response_model=LoggedDecision, responses=documented(404))
def get_decision(id: PathId, line: CurrentLine) -> Response:
    """One decision, with the features that it was made on and its outcome."""
    return answer(line.log.describe_decision(id))
