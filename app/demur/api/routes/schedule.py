"""Limits that take effect later."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field

from demur.api.answers import answer
from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, Cursor, PathId
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router, under
from demur.api.schemas.policies import Outlook
from demur.ledger.control import schedule
from demur.ledger.control.schedule import Status
from demur.ledger.schema import MAX_ID
from demur.ledger.times import Moment
from demur.rules.policy.policy import Policy
from demur.rules.results.dropping import word_dropped
from demur.rules.results.results import DroppedLimit
from demur.service.line import Line
from demur.shapes import Resource, Shape, Stamp, StoredAs

router = new_router("schedule")


class ScheduleRequest(Shape):
    at: Moment
    policy: Policy
    if_revision: int | None = Field(
        default=None,
        ge=1,
        le=MAX_ID,
        strict=True,
        description="Apply it only if nothing but the model has changed since this revision.",
    )
    keep_newer: bool = Field(
        default=False, strict=True, description="Keep each limit that somebody changes meanwhile."
    )


class ScheduledChange(Resource):
    id: int
    at: Stamp
    created_at: Stamp
    author: str | None
    policy: Annotated[dict[str, Any], StoredAs(Policy)]
    if_revision: int | None
    status: Status
    revision: int | None = Field(description="The revision that it became.")
    detail: str | None = Field(description="Why it was refused or superseded, or what it kept.")
    keep_newer: bool = False
    settled_at: Stamp | None = None
    settled_by: str | None = Field(default=None, description="Who cancelled it.")
    outlook: Annotated[object, StoredAs(Outlook | None)] = Field(
        default=None, description="In a list that asks for it."
    )
    dropped: list[DroppedLimit] = Field(
        default=[], description="While it is pending: the limits that it will drop."
    )
    warnings: list[str] = Field(default=[], description="The same in words.")


class Schedule(Resource):
    schedule: list[ScheduledChange]
    next: int


class ScheduleCursor(Cursor):
    status: Status | None = Field(default=None, description="By default, all but `cancelled`.")
    outlook: bool = Field(default=False, description="Say what each pending change will do.")


@router.post(
    "/schedule",
    OPERATE,
    status_code=201,
    response_model=ScheduledChange,
    responses=documented(409, 412, 413),
)
async def schedule_change(
    body: ScheduleRequest, line: CurrentLine, author: Author, idempotency_key: Idempotent
) -> Response:
    """Check a policy now. When it is due, it is solved again and applied once."""
    with under("policy", beside={"at"}):
        change = await line.changes.run(
            line.scheduler.add,
            body.at,
            body.policy,
            author,
            body.if_revision,
            idempotency_key,
            keep_newer=body.keep_newer,
        )
    [document] = await asyncio.to_thread(_documents, line, [change], has_outlook=False)
    return answer(document, 201, {"Location": f"/schedule/{change.id}"})


@router.get("/schedule", READ)
def list_changes(line: CurrentLine, cursor: Annotated[ScheduleCursor, Query()]) -> Schedule:
    """Scheduled changes and what became of them, in the order in which they were made."""
    page = line.scheduler.changes(cursor.after, cursor.limit, cursor.status)
    documents = _documents(line, page, has_outlook=cursor.outlook)
    return Schedule(schedule=documents, next=page[-1].id if page else cursor.after)


@router.get("/schedule/{id}", READ, responses=documented(404))
def get_change(id: PathId, line: CurrentLine) -> ScheduledChange:
    """One scheduled change."""
    return _documents(line, [line.scheduler.change(id)], has_outlook=False)[0]


@router.delete("/schedule/{id}", OPERATE, status_code=204, responses=documented(404, 409))
def cancel_change(
    id: PathId, line: CurrentLine, author: Author, idempotency_key: Idempotent
) -> None:
    """Cancel a change that is still pending."""
    line.scheduler.cancel(id, idempotency_key, author)


def _documents(
    line: Line, changes: Sequence[schedule.ScheduledChange], *, has_outlook: bool
) -> list[ScheduledChange]:
    outlooks = line.scheduler.outlooks() if any(c.status == "pending" for c in changes) else {}

    def document(change: schedule.ScheduledChange) -> ScheduledChange:
        outlook = outlooks.get(change.id)
        dropped = outlook.dropped_limits if outlook else []
        warnings = word_dropped([DroppedLimit(**each) for each in dropped])
        shown = outlook if has_outlook else None
        return ScheduledChange.of(change, outlook=shown, dropped=dropped, warnings=warnings)

    return list(map(document, changes))
