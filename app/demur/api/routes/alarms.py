"""Alarms, and their acknowledgement."""

from functools import partial
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from demur.api.answers import answer, as_document
from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, PathId, Poll
from demur.api.problem_details import documented
from demur.api.routing import new_router
from demur.api.schemas.outcomes import Alarm, AlarmPage
from demur.ledger import alarms
from demur.ledger.paging import Pager
from demur.service.monitor.alarms import acknowledge

router = new_router("monitor")


class AlarmPoll(Poll):
    open: bool | None = Field(default=None, description="Not acknowledged yet.")


@router.get("/alarms", response_model=AlarmPage, responses=documented(409))
async def list_alarms(line: CurrentLine, poll: Annotated[AlarmPoll, Query()]) -> Response:
    """Follow the alarms, by their own ids."""
    if not poll.wait:
        await line.monitor.glance()
    pager = Pager(alarms.last_alarm, partial(alarms.list_alarms, is_open=poll.open), poll.limit)
    page = await poll.page(line.alarms, pager.forward, pager.back)
    documents = [as_document(Alarm, alarm) for alarm in page.entries]
    return answer({"alarms": documents, "next": page.next})


@router.post("/alarms/{id}/acknowledge", response_model=Alarm, responses=documented(404, 409))
def acknowledge_alarm(
    id: PathId, line: CurrentLine, author: Author, idempotency_key: Idempotent
) -> Response:
    """Close an alarm. Only decisions made from now on can raise the same one again."""
    return answer(as_document(Alarm, acknowledge(line.database, id, author, idempotency_key)))
