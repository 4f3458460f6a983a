"""Alarms, and their acknowledgement."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, PathId, Poll
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router
from demur.ledger.control.alarms import Alarm
from demur.service.monitor.alarms import AlarmPage

router = new_router("monitor")


class AlarmPoll(Poll):
    open: bool | None = Field(default=None, description="Not acknowledged yet.")


@router.get("/alarms", READ, responses=documented(409))
async def list_alarms(line: CurrentLine, poll: Annotated[AlarmPoll, Query()]) -> AlarmPage:
    """Follow the alarms, by their own ids."""
    if not poll.wait:
        await line.monitor.try_check()
    return await line.alarms.page(poll.page(), poll.open)


@router.post("/alarms/{id}/acknowledge", OPERATE, responses=documented(404, 409))
def acknowledge_alarm(
    id: PathId, line: CurrentLine, author: Author, idempotency_key: Idempotent
) -> Alarm:
    """Close an alarm. Only decisions made from now on can raise the same one again."""
    return line.alarms.acknowledge(id, author, idempotency_key)
