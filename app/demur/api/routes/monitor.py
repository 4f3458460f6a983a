"""Whether the line keeps its limits, and what it has been deciding."""

from typing import Annotated

from fastapi import Query

from demur.api.parameters import CurrentLine, InContext
from demur.api.roles import READ
from demur.api.routing import new_router
from demur.service.monitor.counts import Counts, Span
from demur.service.monitor.report import MonitorReport

router = new_router("monitor")


class Among(InContext, extra="ignore"):
    pass


@router.get("/monitor", READ)
async def get_monitor(line: CurrentLine, among: Annotated[Among, Query()]) -> MonitorReport:
    """The active revision's live rates, the signs of drift, and the open alarms.

    It may be read as often as you like: that makes no false alarm more likely. With a context,
    the rates and signs are those of its parts, and the alarms still the whole line's.
    """
    return await line.monitor.report(among.context)


@router.get("/monitor/counts", READ)
def get_counts(line: CurrentLine, span: Annotated[Span, Query()]) -> Counts:
    """The labels, subsets, rejects and audits in each period up to now, for a chart."""
    return line.monitor.counts(span)
