"""How long and how old the review queue is, and the alarm when it keeps growing."""

import time
from collections import deque
from datetime import timedelta
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from demur.ledger.control import alarms
from demur.ledger.engine.database import Database
from demur.ledger.falls import counted_at
from demur.ledger.head import Head, lock_head, read_head
from demur.ledger.log import reviews
from demur.ledger.log.audits import read_rows
from demur.ledger.log.search import Filter, find_ids, ids_after, narrow
from demur.ledger.times import now, stamp
from demur.service.runtime.lease import Lease
from demur.service.steps import log_alarm

_FEWEST_PARTS = 100  # No shorter queue raises an alarm, and half of this closes one.
_SPANS, _SPAN_SECONDS = 3, 40.0
_QUIET = timedelta(hours=1)  # After somebody has acknowledged the alarm.
_SPEED_OVER = timedelta(minutes=15)
_KIND: alarms.Kind = "queue"


def describe_queue(connection: sa.Connection, claim: Lease) -> dict[str, Any]:
    """The body of GET /reviews."""
    end = read_head(connection)
    log = ids_after(end, None)
    first = find_ids(connection, log, 1, Filter(pending=True))
    oldest = next((counted_at(end.falls, *row) for row in read_rows(connection, first, "at")), None)
    return {
        "waiting": reviews.count_pending(connection),
        "audits": reviews.count_pending(connection, audit=True),
        "rechecks": len(reviews.open_rechecks(connection, reviews.MOST_COUNTED)),
        "oldest_at": oldest and stamp(oldest),
        "oldest_seconds": oldest and max(0.0, (now() - oldest).total_seconds()),
        "claims": [
            {"decision": number, "by": holder}
            for number, holder in sorted(reviews.live_claims(connection, *claim.span()).items())
        ],
        "parts_per_hour": _speed(connection, end),
    }


def _speed(connection: sa.Connection, end: Head) -> float | None:
    """Since the first part of the last quarter of an hour. None if there are too few to tell."""
    recent = narrow(connection, ids_after(end, None), Filter(since=now() - _SPEED_OVER))
    parts = end.gaps.count(recent)
    for row in read_rows(connection, recent[:1] if parts >= 10 else [], "at"):
        return 3600 * parts / max(10.0, (now() - counted_at(end.falls, *row)).total_seconds())
    return None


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
            alarm = alarms.raise_once(connection, locked, _KIND, _KIND, detail, **facts)
        if alarm:
            log_alarm(alarm)


def _is_quiet(latest: alarms.Alarm | None) -> bool:
    if latest is None or latest.acknowledged_at is None:
        return False
    return (
        latest.acknowledged_by != alarms.CLOSED_BY and abs(now() - latest.acknowledged_at) < _QUIET
    )
