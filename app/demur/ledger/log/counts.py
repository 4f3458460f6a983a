"""Counts of each kind of decision in ten-second slots, so that charts need not scan the log."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from demur.ledger.engine.database import Database
from demur.ledger.falls import counted_at
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.search import Filter, narrow
from demur.ledger.schema import KINDS, decisions, tallies
from demur.ledger.times import from_milliseconds

SLOT_SECONDS = 10

_SLOTS_AT_ONCE = 60
_KINDS = [decisions.c.decision == kind for kind in KINDS]
_COUNT = sa.select(*(sa.func.count().filter(each) for each in (*_KINDS, decisions.c.audit)))


class SlotCounts(NamedTuple):
    """`slot` counts from 1970. An audit is counted under its kind as well."""

    slot: int
    last_decision: int
    label: int
    subset: int
    reject: int
    audit: int


def slot_of(moment: datetime) -> int:
    return int(moment.timestamp()) // SLOT_SECONDS


def start_of(slot: int) -> datetime:
    return from_milliseconds(1000 * SLOT_SECONDS * slot)


def store_counts(database: Database) -> None:
    """Store the finished slots: all but the latest, since decision times never decrease."""
    with database.read() as connection:
        falls, over = read_head(connection).falls, _unstored(connection, all_of_them=False)
    if over:
        with database.write() as connection:
            locked = lock_head(connection)
            done = max(locked.last_pruned, _last_stored(connection))
            new = [counted._asdict() for counted in over if counted.last_decision > done]
            if new and locked.falls == falls:
                connection.execute(tallies.insert(), new)


def count_by_period(connection: sa.Connection, slots: range) -> list[list[int]]:
    """For each period of `slots.step` slots: its labels, subsets, rejects and audits."""
    unstored = _unstored(connection, all_of_them=True)
    # Another worker may store these meanwhile, and they must not be counted twice.
    stop = min(slots.stop, unstored[0].slot) if unstored else slots.stop
    columns = [tallies.c[name] for name in SlotCounts._fields[2:]]
    period = ((tallies.c.slot - slots.start) // slots.step).label("period")
    query = sa.select(period, *map(sa.func.sum, columns)).group_by("period")
    found: list[Sequence[int]] = [
        *connection.execute(query.where(tallies.c.slot.between(slots.start, stop - 1))),
        *(((counted.slot - slots.start) // slots.step, *counted[2:]) for counted in unstored),
    ]
    periods = [[0] * len(columns) for _ in slots]
    for index, *counts in found:
        if 0 <= index < len(periods):
            periods[index] = [a + int(b) for a, b in zip(periods[index], counts, strict=True)]
    return periods


def _last_stored(connection: sa.Connection) -> int:
    query = sa.select(tallies.c.last_decision).order_by(tallies.c.slot.desc()).limit(1)
    return connection.scalar(query) or 0


def _unstored(connection: sa.Connection, *, all_of_them: bool) -> list[SlotCounts]:
    """Counts of the slots after the last one stored, with or without the latest."""
    end, number = read_head(connection), decisions.c.id
    ids = range(max(end.last_pruned, _last_stored(connection)) + 1, end.last_decision + 1)
    found: list[SlotCounts] = []
    while (ids := end.gaps.trim(ids)) and len(found) < _SLOTS_AT_ONCE:
        at = connection.scalar(sa.select(decisions.c.at).where(number == ids[0]))
        if at is None:  # It was pruned during this read.
            break
        at = counted_at(end.falls, ids[0], at)
        inside = narrow(connection, ids, Filter(until=start_of(slot_of(at) + 1)))
        if not inside:  # The clock was judged anew during this read.
            break
        ids = range(inside.stop, ids.stop)
        if ids or all_of_them:
            counts = connection.execute(_COUNT.where(number.between(inside[0], inside[-1]))).one()
            found.append(SlotCounts._make([slot_of(at), inside[-1], *counts]))
    return found
