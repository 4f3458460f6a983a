"""Alarms, and their acknowledgement."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from demur.api.answers import answer, as_document
from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, PathId, Poll
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router
from demur.api.schemas.outcomes import Alarm, AlarmPage

router = new_router("monitor")


class AlarmPoll(Poll):
    open: bool | None = Field(default=None, description="Not acknowledged yet.")


@router.get("/alarms", READ, response_model=AlarmPage, responses=documented(409))
async def list_alarms(line: CurrentLine, poll: Annotated[AlarmPoll, Query()]) -> Response:
    """Follow the alarms, by their own ids."""
    if not poll.wait:
        await line.monitor.try_assess()
    page = await line.alarms.page(poll.page(), poll.open)
    documents = [as_document(Alarm, alarm) for alarm in page.entries]
    return answer({"alarms": documents, "next": page.next})


@router.post(
    "/alarms/{id}/acknowledge", OPERATE, response_model=Alarm, responses=documented(404, 409)
)
def acknowledge_alarm(
    id: PathId, line: CurrentLine, author: Author, idempotency_key: Idempotent
) -> Response:
    """Close an alarm. Only decisions made from now on can raise the same one again."""
    return answer(as_document(Alarm, line.alarms.acknowledge(id, author, idempotency_key)))
