"""Whether the line keeps its limits, what it has been deciding, and its alarms."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, InContext, PathId, Poll
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router
from demur.ledger.control.alarms import Alarm
from demur.service.monitor.alarms import AlarmPage
from demur.service.monitor.counts import ChartSpan, Counts
from demur.service.monitor.report import MonitorReport

router = new_router("monitor")


class Among(InContext, extra="ignore"):
    pass


class AlarmPoll(Poll):
    open: bool | None = Field(default=None, description="Not acknowledged yet.")


@router.get("/monitor", READ)
async def get_monitor(line: CurrentLine, among: Annotated[Among, Query()]) -> MonitorReport:
    """The active revision's live rates, the signs of drift, and the open alarms.

    It may be read as often as you like: that makes no false alarm more likely. With a context,
    the rates and signs are those of its parts, and the alarms still the whole line's.
    """
    return await line.monitor.report(among.context)


@router.get("/monitor/counts", READ)
def get_counts(line: CurrentLine, span: Annotated[ChartSpan, Query()]) -> Counts:
    """The labels, subsets, rejects and audits in each period up to now, for a chart."""
    return line.monitor.counts(span)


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
