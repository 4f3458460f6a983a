"""Limits that take effect later."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from demur.api.answers import answer
from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, Cursor, PathId
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router, under
from demur.ledger.control.schedule import Status
from demur.service.revisions.scheduler import ScheduledChange, ScheduleRequest
from demur.shapes import Resource

router = new_router("schedule")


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
        change = await line.changes.run(line.scheduler.add, body, author, idempotency_key)
    return answer(change, 201, {"Location": f"/schedule/{change.id}"})


@router.get("/schedule", READ)
def list_changes(line: CurrentLine, cursor: Annotated[ScheduleCursor, Query()]) -> Schedule:
    """Scheduled changes and what became of them, in the order in which they were made."""
    page = line.scheduler.changes(cursor.after, cursor.limit, cursor.status, cursor.outlook)
    return Schedule(schedule=page, next=page[-1].id if page else cursor.after)


@router.get("/schedule/{id}", READ, responses=documented(404))
def get_change(id: PathId, line: CurrentLine) -> ScheduledChange:
    """One scheduled change."""
    return line.scheduler.change(id)


@router.delete("/schedule/{id}", OPERATE, status_code=204, responses=documented(404, 409))
def cancel_change(
    id: PathId, line: CurrentLine, author: Author, idempotency_key: Idempotent
) -> None:
    """Cancel a change that is still pending."""
    line.scheduler.cancel(id, idempotency_key, author)
