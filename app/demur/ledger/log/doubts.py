"""What a reader of a period must know: a restore has lost some of it, or a clock was wrong."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa

from demur.ledger.control.revisions import read_revision
from demur.ledger.falls import counted_at
from demur.ledger.head import Head, read_gaps, read_head
from demur.ledger.log.search import Filter, ids_after, narrow
from demur.ledger.schema import decisions
from demur.ledger.times import from_milliseconds, stamp

_Doubt = tuple[datetime | None, datetime | None, str]
"""From when and until when, where that is known, and the sentence."""


def doubts_about(connection: sa.Connection, wanted: Filter) -> list[str]:
    end = read_head(connection)
    return [
        text
        for start, stop, text in (*_losses(connection, end), *_wrong_times(connection, end))
        if not (start and wanted.until and wanted.until <= start)
        and not (stop and wanted.since and wanted.since > stop)
    ]


def _losses(connection: sa.Connection, end: Head) -> Iterator[_Doubt]:
    among_revisions = read_gaps(connection, "revisions").skipped
    for gap, revisions in zip(end.gaps.skipped, among_revisions, strict=False):
        noticed = read_revision(connection, revisions.stop).at
        if gap.start > end.last_pruned:
            yield (
                _time_of(connection, end, end.gaps.place(gap.start)),
                noticed,
                f"The database seems to have been restored or moved by {stamp(noticed)}. If it was "
                f"restored, the parts decided after {gap.start - 1} and before then are missing.",
            )


def _wrong_times(connection: sa.Connection, end: Head) -> Iterator[_Doubt]:
    log = ids_after(end, None)
    for fall in end.falls:
        start: datetime | None
        stop: datetime | None
        if fall.wrong == "earlier":
            counted = stop = from_milliseconds(fall.low)
            before = range(log.start, fall.after + 1)
            ids = narrow(connection, before, Filter(since=counted))
            start = _time_of(connection, end, end.gaps.place(ids.start - 1))
        else:
            counted = start = from_milliseconds(fall.high)
            after = range(max(log.start, fall.after + 1), log.stop)
            ids = narrow(connection, after, Filter(until=counted + timedelta(milliseconds=1)))
            stop = _time_of(connection, end, end.gaps.place(ids.stop - 1) + 1)
        if ids:
            yield (
                start,
                stop,
                f"A wrong clock stamped the decisions {ids[0]} to {ids[-1]}, so nobody knows when "
                f"they were made. They count as made at {stamp(counted)}.",
            )


def _time_of(connection: sa.Connection, end: Head, place: int) -> datetime | None:
    number = end.gaps.at(place)
    at = connection.scalar(sa.select(decisions.c.at).where(decisions.c.id == number))
    return counted_at(end.falls, number, at) if at else None
