"""How long and how old the review queue is, and the alarm when it keeps growing."""

import time
from collections import deque
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

import sqlalchemy as sa
from pydantic import Field

from demur.ledger.control import alarms
from demur.ledger.engine.database import Database
from demur.ledger.falls import counted_at
from demur.ledger.head import Head, lock_head, read_head
from demur.ledger.log import reviews
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import Filter, find_ids, ids_after, narrow
from demur.ledger.times import now
from demur.service.runtime.lease import Lease
from demur.shapes import Resource, Stamp

_FEWEST_PARTS = 100  # No shorter queue raises an alarm, and half of this closes one.
_SPANS, _SPAN_SECONDS = 3, 40.0
_QUIET = timedelta(hours=1)  # After somebody has acknowledged the alarm.
_SPEED_OVER = timedelta(minutes=15)
_KIND: alarms.Kind = "queue"


class Holder(Resource):
    decision: int
    by: str


class ReviewQueue(Resource):
    waiting: int = Field(description="Held parts with no outcome.")
    audits: int = Field(description="Those of them that are audits.")
    rechecks: int = Field(description="Inspected parts that wait for a second inspector.")
    oldest_at: Stamp | None
    oldest_seconds: float | None
    claims: list[Holder]
    parts_per_hour: float | None = Field(description="The line's speed in the last 15 minutes.")


def describe_queue(connection: sa.Connection, claim: Lease) -> ReviewQueue:
    end = read_head(connection)
    first = find_ids(connection, ids_after(end, None), 1, Filter(pending=True))
    oldest = _time_of_first(connection, end, first)
    claims = sorted(reviews.live_claims(connection, *claim.span()).items())
    return ReviewQueue(
        waiting=reviews.count_pending(connection),
        audits=reviews.count_pending(connection, audit=True),
        rechecks=len(reviews.open_rechecks(connection, reviews.MOST_COUNTED)),
        oldest_at=oldest,
        oldest_seconds=max(0.0, (now() - oldest).total_seconds()) if oldest else None,
        claims=[Holder(decision=number, by=holder) for number, holder in claims],
        parts_per_hour=_speed(connection, end),
    )


def _speed(connection: sa.Connection, end: Head) -> float | None:
    """Since the first part of the last quarter of an hour. None if there are too few to tell."""
    recent = narrow(connection, ids_after(end, None), Filter(since=now() - _SPEED_OVER))
    parts, start = end.gaps.count(recent), _time_of_first(connection, end, recent)
    if start is None or parts < 10:
        return None
    return 3600 * parts / max(10.0, (now() - start).total_seconds())


def _time_of_first(connection: sa.Connection, end: Head, ids: Sequence[int]) -> datetime | None:
    rows = read_decisions(connection, ids[:1])
    return counted_at(end.falls, ids[0], rows.time(0)) if rows else None


class QueueWatch:
    """Every worker has one. A restart forgets only the last two minutes' lengths."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lows: deque[tuple[float, int]] = deque(maxlen=_SPANS + 1)

    def check(self, moment: float | None = None) -> None:
        """The queue keeps growing if its lowest length has risen in each of the last spans."""
        moment = time.monotonic() if moment is None else moment
        with self._database.read() as connection:
            waiting = reviews.count_pending(connection)
            latest = alarms.latest_alarms(connection, 0, [_KIND]).get((_KIND, _KIND))
        if self._lows and moment - self._lows[-1][0] < _SPAN_SECONDS:
            self._lows[-1] = self._lows[-1][0], min(self._lows[-1][1], waiting)
        else:
            self._lows.append((moment, waiting))
        lows = [low for _, low in self._lows]
        grows = len(lows) > _SPANS and all(before < after for before, after in pairwise(lows))
        if latest and latest.is_open:
            if waiting < _FEWEST_PARTS / 2:
                with self._database.write() as connection:
                    alarms.close_alarms(connection, lock_head(connection), _KIND, _KIND)
        elif grows and waiting >= _FEWEST_PARTS and not _is_quiet(latest):
            self._raise(waiting, lows[0])

    def _raise(self, waiting: int, before: int) -> None:
        detail = (
            f"The review queue keeps growing: {waiting:,} parts are waiting, and two minutes ago "
            f"it was {before:,}. Add an inspector, or limit the `workload`."
        )
        with self._database.write() as connection:
            locked, facts = lock_head(connection), {"waiting": waiting, "before": before}
            alarms.raise_once(connection, locked, _KIND, _KIND, detail, **facts)


def _is_quiet(latest: alarms.Alarm | None) -> bool:
    if latest is None or latest.acknowledged_at is None:
        return False
    return (
        latest.acknowledged_by != alarms.CLOSED_BY and abs(now() - latest.acknowledged_at) < _QUIET
    )
