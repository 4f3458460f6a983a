"""A period of the log: which decisions it holds, and what else happened in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from demur.ledger.control.alarms import Alarm
from demur.ledger.control.revisions import read_revision
from demur.ledger.falls import counted_at
from demur.ledger.head import Head, read_gaps, read_head
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import Filter, find_ids, ids_after, narrow, revisions_between
from demur.ledger.schema import MAX_ID, alarms, decisions, head, revisions
from demur.ledger.times import from_milliseconds, now
from demur.shapes import stamp

_Doubt = tuple[datetime | None, datetime | None, str]
"""From when and until when, where that is known, and the sentence."""


@dataclass(frozen=True)
class StatedPeriod:
    """The decisions that a statement is about, as they stood after the outcome `last_outcome`.

    pruned  whether decisions that were wanted may have been deleted
    doubts  what a restore or a wrong clock has done to the period, in sentences
    """

    wanted: Filter
    ledger: str
    ids: range
    last_outcome: int
    pruned: bool
    doubts: Sequence[str] = ()

    def chunks(self, connection: sa.Connection, size: int) -> Iterator[Sequence[int]]:
        """Its decisions, so many at a time. Those of a context come from the index."""
        ids, context = self.ids, Filter(context=self.wanted.context)
        for run in read_gaps(connection).runs(ids):
            while (
                some := find_ids(connection, run, size, context) if context.context else run[:size]
            ):
                yield some
                run = range(some[-1] + 1, run.stop)


def select_period(connection: sa.Connection, wanted: Filter) -> StatedPeriod:
    end, outcome = read_head(connection), last_outcome(connection)
    kept = ids_after(end, None)
    ids = narrow(connection, kept, wanted)
    pruned = end.last_pruned > 0 and ids.start == kept.start
    if pruned and wanted.since is not None:
        pruned = connection.execute(sa.select(head.c.pruned_at)).scalar_one() >= wanted.since
    return StatedPeriod(wanted, end.ledger, ids, outcome, pruned, _doubts(connection, end, wanted))


def ends_of(connection: sa.Connection, period: StatedPeriod) -> list[tuple[int, datetime]]:
    """Its first and last decisions, and when they were made."""
    rows = read_decisions(connection, [*period.ids[:1], *period.ids[-1:]])
    falls, ids = read_head(connection).falls, rows.id.tolist()
    return [(number, counted_at(falls, number, rows.time(row))) for row, number in enumerate(ids)]


def revisions_during(
    connection: sa.Connection, period: StatedPeriod
) -> Iterable[sa.Row[*tuple[Any, ...]]]:
    """Every revision that was active at some time in the period, less its rule and its result."""
    number, at, wanted = revisions.c.revision, revisions.c.at, period.wanted

    def latest(condition: sa.ColumnElement[bool], decision: int) -> int:
        """The search starts at this decision's revision, and so passes by the later log."""
        following = sa.select(decisions.c.revision).where(decisions.c.id >= decision)
        top = connection.scalar(following.order_by(decisions.c.id).limit(1)) or MAX_ID
        query = sa.select(number).where(number <= top, condition).order_by(number.desc())
        return connection.scalar(query.limit(1)) or 0

    ends = [
        latest(at <= wanted.since, period.ids.start) if wanted.since else 0,
        latest(at < wanted.until if wanted.until else sa.true(), period.ids.stop),
    ]
    if period.ids:  # The replicas' clocks may differ, so the decisions have the last word.
        ends += revisions_between(connection, period.ids)
    query = sa.select(*revisions.c["revision", "at", "author", "cause", "model", "policy"])
    return connection.execute(query.where(number.between(min(ends), max(ends))).order_by(number))


def alarms_during(connection: sa.Connection, period: StatedPeriod) -> list[Alarm]:
    """Every alarm that was open at some time in the period."""
    query, wanted = alarms.select().order_by(alarms.c.id), period.wanted
    if wanted.until is not None:
        by_wrong_clock = alarms.c.at > now()
        query = query.where(sa.or_(alarms.c.at < wanted.until, by_wrong_clock))
    if wanted.since is not None:
        closed = alarms.c.acknowledged_at
        query = query.where(sa.or_(closed.is_(None), closed >= wanted.since))
    return [Alarm(**row._asdict()) for row in connection.execute(query)]


def _doubts(connection: sa.Connection, end: Head, wanted: Filter) -> list[str]:
    """What a reader must know: a restore has lost some of the period, or a clock was wrong."""
    return [
        text
        for start, stop, text in (*_losses(connection, end), *_wrong_times(connection, end))
        if not (start and wanted.until and wanted.until <= start)
        and not (stop and wanted.since and wanted.since > stop)
    ]


def _losses(connection: sa.Connection, end: Head) -> Iterator[_Doubt]:
    among_revisions = read_gaps(connection, "revisions").skipped
    for gap, skipped in zip(end.gaps.skipped, among_revisions, strict=False):
        noticed = read_revision(connection, skipped.stop).at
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
