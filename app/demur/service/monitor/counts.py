"""The decisions of each kind over time, for a chart."""

import math

from pydantic import Field

from demur.ledger.engine.database import Database
from demur.ledger.log.counts import SLOT_SECONDS, count_by_period, slot_of, start_of
from demur.ledger.times import now
from demur.shapes import Resource, Shape, Stamp


class ChartSpan(Shape):
    seconds: int = Field(default=3600, ge=10, le=31 * 86_400, description="How far back to go.")
    points: int = Field(default=60, ge=1, le=1000, description="At most so many periods.")


class Period(Resource):
    """The decisions of each kind from `at` on. An audit is counted under its kind as well."""

    at: Stamp
    label: int
    subset: int
    reject: int
    audit: int


class Counts(Resource):
    step: int = Field(description="The seconds in a period: a multiple of 10.")
    periods: list[Period] = Field(description="Oldest first. The last is not over yet.")


def recent_counts(database: Database, span: ChartSpan) -> Counts:
    step = math.ceil(span.seconds / span.points / SLOT_SECONDS)
    stop = (slot_of(now()) // step + 1) * step  # Aligned, so that a chart's bars stay in place.
    slots = range(stop - step * math.ceil(span.seconds / (step * SLOT_SECONDS)), stop, step)
    with database.read() as connection:
        counts = count_by_period(connection, slots)
    periods = [
        Period(at=start_of(slot), label=label, subset=subset, reject=reject, audit=audit)
        for slot, (label, subset, reject, audit) in zip(slots, counts, strict=True)
    ]
    return Counts(step=step * SLOT_SECONDS, periods=periods)
