"""Whether the line keeps its limits, and what it has been deciding."""

import math
from typing import Annotated

from fastapi import Query, Response

from demur.api.answers import answer, as_document
from demur.api.parameters import CurrentLine
from demur.api.routing import new_router
from demur.api.schemas.monitor import Counts, MonitorReport, Period, Span
from demur.api.schemas.outcomes import Alarm
from demur.ledger.counts import SLOT_SECONDS, count_by_period, slot_of, start_of
from demur.ledger.times import now, stamp

router = new_router("monitor")


@router.get("/monitor", response_model=MonitorReport)
async def get_monitor(line: CurrentLine) -> Response:
    """The active revision's live rates, the signs of drift, and the open alarms.

    It may be read as often as you like: that makes no false alarm more likely.
    """
    report = await line.monitor.report()
    return answer(report | {"alarms": [as_document(Alarm, alarm) for alarm in report["alarms"]]})


@router.get("/monitor/counts", response_model=Counts)
def get_counts(line: CurrentLine, span: Annotated[Span, Query()]) -> Response:
    """The labels, subsets, rejects and audits in each period up to now, for a chart."""
    step = math.ceil(span.seconds / span.points / SLOT_SECONDS)
    stop = (slot_of(now()) // step + 1) * step  # Aligned, so that a chart's bars stay in place.
    slots = range(stop - step * math.ceil(span.seconds / (step * SLOT_SECONDS)), stop, step)
    with line.database.read() as connection:
        counts = count_by_period(connection, slots)
    periods = [
        dict(zip(Period.model_fields, [stamp(start_of(slot)), *each], strict=True))
        for slot, each in zip(slots, counts, strict=True)
    ]
    return answer({"step": step * SLOT_SECONDS, "periods": periods})
