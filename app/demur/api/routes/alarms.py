"""Alarms, and their acknowledgement."""

from functools import partial
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from demur.api.idempotency import Idempotent
from demur.api.outcome_schemas import Alarm, AlarmPage, Poll
from demur.api.policy_schemas import as_document
from demur.api.problems import documented
from demur.api.routing import Author, CurrentLine, PathId, answer, new_router
from demur.ledger import alarms
from demur.service.alarms import acknowledge

router = new_router("monitor")


class AlarmPoll(Poll):
    open: bool | None = Field(default=None, description="Not acknowledged yet.")


@router.get("/alarms", response_model=AlarmPage, responses=documented(409))
async def list_alarms(line: CurrentLine, poll: Annotated[AlarmPoll, Query()]) -> Response:
    """Follow the alarms, by their own ids."""
    if not poll.wait:
        await line.monitor.glance()
    found, cursor = await poll.page(line.alarms, partial(alarms.list_alarms, is_open=poll.open))
    return answer({"alarms": [as_document(Alarm, alarm) for alarm in found], "next": cursor})


@router.post("/alarms/{id}/acknowledge", response_model=Alarm, responses=documented(404, 409))
def acknowledge_alarm(id: PathId, line: CurrentLine, author: Author, claim: Idempotent) -> Response:
    """Close an alarm. Only decisions made from now on can raise the same one again."""
    return answer(as_document(Alarm, acknowledge(line.database, id, author, claim)))
