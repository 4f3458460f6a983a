"""Limits that take effect later."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field

from demur.api.answers import answer, as_document
from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, Cursor, PathId
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router, under
from demur.api.schemas.policies import Schedule, ScheduledChange, ScheduleRequest
from demur.ledger.control import schedule
from demur.ledger.control.schedule import Status
from demur.rules.results.dropping import word_dropped
from demur.rules.results.results import DroppedLimit
from demur.service.line import Line

router = new_router("schedule")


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


@router.get("/schedule", READ, response_model=Schedule)
def list_changes(line: CurrentLine, cursor: Annotated[ScheduleCursor, Query()]) -> Response:
    """Scheduled changes and what became of them, in the order in which they were made."""
    page = line.scheduler.changes(cursor.after, cursor.limit, cursor.status)
    documents = _documents(line, page, has_outlook=cursor.outlook)
    return answer({"schedule": documents, "next": page[-1].id if page else cursor.after})


@router.get("/schedule/{id}", READ, response_model=ScheduledChange, responses=documented(404))
def get_change(id: PathId, line: CurrentLine) -> Response:
    """One scheduled change."""
    return answer(_documents(line, [line.scheduler.change(id)], has_outlook=False)[0])


@router.delete("/schedule/{id}", OPERATE, status_code=204, responses=documented(404, 409))
def cancel_change(
    id: PathId, line: CurrentLine, author: Author, idempotency_key: Idempotent
) -> None:
    """Cancel a change that is still pending."""
    line.scheduler.cancel(id, idempotency_key, author)


def _documents(
    line: Line, changes: Sequence[schedule.ScheduledChange], *, has_outlook: bool
) -> list[dict[str, Any]]:
    outlooks = line.scheduler.outlooks() if any(c.status == "pending" for c in changes) else {}

    def document(change: schedule.ScheduledChange) -> dict[str, Any]:
        outlook = outlooks.get(change.id)
        dropped = outlook.dropped_limits if outlook else []
        warnings = word_dropped([DroppedLimit(**each) for each in dropped])
        shown = outlook if has_outlook else None
        return as_document(
            ScheduledChange, change, outlook=shown, dropped=dropped, warnings=warnings
        )

    return list(map(document, changes))
