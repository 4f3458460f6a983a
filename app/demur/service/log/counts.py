"""The decisions of each kind over time, for a chart."""

import math
from typing import Any

from demur.ledger.engine.database import Database
from demur.ledger.log.counts import SLOT_SECONDS, count_by_period, slot_of, start_of
from demur.ledger.times import now, stamp

_FIELDS = ("at", "label", "subset", "reject", "audit")


def recent_counts(database: Database, seconds: int, points: int) -> dict[str, Any]:
    """The body of GET /monitor/counts: the last `seconds`, in at most `points` periods."""
    step = math.ceil(seconds / points / SLOT_SECONDS)
    stop = (slot_of(now()) // step + 1) * step  # Aligned, so that a chart's bars stay in place.
    slots = range(stop - step * math.ceil(seconds / (step * SLOT_SECONDS)), stop, step)
    with database.read() as connection:
        counts = count_by_period(connection, slots)
    periods = [
        dict(zip(_FIELDS, [stamp(start_of(slot)), *each], strict=True))
        for slot, each in zip(slots, counts, strict=True)
    ]
    return {"step": step * SLOT_SECONDS, "periods": periods}
