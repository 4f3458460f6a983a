"""Holds the clock against the log and the database's server, and recovers from a wrong one.

A clock that is earlier than the log may be right, after one that ran ahead, or may itself be
behind. Nothing tells the two apart at first. So the present clock is believed, no record is
changed, and the judgement is reversed if the time leaps back to where it was.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa

from demur.ledger.clock import CLOCK, HOLD_SECONDS, JUMP_SECONDS
from demur.ledger.control import alarms
from demur.ledger.control.revisions import read_revision
from demur.ledger.control.schedule import next_due
from demur.ledger.engine.database import Database
from demur.ledger.falls import Fall
from demur.ledger.head import Head, lock_head, read_head
from demur.ledger.log.counts import slot_of
from demur.ledger.log.search import Filter, ids_after, narrow
from demur.ledger.schema import head, schedule, tallies
from demur.ledger.times import from_milliseconds, milliseconds_now, now
from demur.shapes import stamp

_LEAST_FALL_MS = 2000 * JUMP_SECONDS  # Below this, `at` stands still until the clock catches up.
_LONG_OVERDUE = timedelta(days=30)
_SET_BACK, _CAME_BACK, _REPLICA, _SCHEDULE = "set back", "came back", "replica", "schedule"


def start_clock(database: Database) -> datetime:
    """Check it before anything is stamped. Gives the time of the last decision, or the present."""
    check_clock(database, is_start=True)
    with database.read() as connection:
        last_at = connection.scalar(sa.select(head.c.last_at))
    return from_milliseconds(last_at) if last_at else now()


def check_clock(database: Database, *, is_start: bool = False) -> None:
    """It writes only if it has found something."""
    if database.url.get_backend_name() != "sqlite":
        _agree_with_server(database)
    with database.read() as connection:
        end = read_head(connection)
        if not end.revision or _judged(connection, end, is_start) == end.falls:
            return
    with database.write() as connection:
        locked = lock_head(connection)
        _store(connection, locked, _judged(connection, locked, is_start))


def is_believed(database: Database, due: datetime | None) -> bool:
    """Whether to apply what is `due` first. A clock far ahead would apply the whole schedule."""
    is_doubted = due is not None and now() - due > _LONG_OVERDUE
    with database.read() as connection:
        latest = _latest_schedule_alarm(connection)
    if bool(latest and latest.is_open) == is_doubted:
        return not is_doubted
    with database.write() as connection:
        locked, due = lock_head(connection), next_due(connection)
        if due is None or now() - due <= _LONG_OVERDUE:
            alarms.close_alarms(connection, locked, "clock", _SCHEDULE)
            return True
        latest, facts = _latest_schedule_alarm(connection), {"due": stamp(due)}
        if latest and latest.facts == facts and latest.acknowledged_by != alarms.CLOSED_BY:
            return not latest.is_open
        detail = (
            f"The clock reads {stamp(now())}, and a scheduled change was due at {stamp(due)}. "
            "If the clock is wrong, set it. If it is right, acknowledge this alarm. No scheduled "
            "change is applied until then."
        )
        alarms.raise_once(connection, locked, "clock", _SCHEDULE, detail, **facts)
    return False


def _latest_schedule_alarm(connection: sa.Connection) -> alarms.Alarm | None:
    return alarms.latest_alarms(connection, 0, [_SCHEDULE]).get(("clock", _SCHEDULE))


def _agree_with_server(database: Database) -> None:
    """Replicas need one time. Of two clocks that differ, take the one that fits the log better."""
    with database.read() as connection:
        before = CLOCK.own_nanoseconds() // 10**6
        query = sa.select(sa.func.now(), head.c.last_at, head.c.revision)
        told, last_at, revision = connection.execute(query).one()
    own, server = CLOCK.own_nanoseconds() // 10**6, round(1000 * told.timestamp())
    differs = not before - 1000 * JUMP_SECONDS <= server <= own + 1000 * JUMP_SECONDS
    last_at = last_at or server
    best = min(own, server, key=lambda each: (each < last_at - _LEAST_FALL_MS, abs(each - last_at)))
    CLOCK.correction = 10**6 * (best - own) if differs else 0
    if not revision:  # An alarm needs one.
        return
    if differs and not CLOCK.is_disputed:
        detail = (
            f"A replica's clock reads {_text(own)}, and the database server's {_text(server)}. "
            f"The replica goes by {'its own' if best == own else 'that of the server'}, which fits "
            "the log better. Set the one that is wrong."
        )
        with database.write() as connection:
            alarms.raise_once(connection, lock_head(connection), "clock", _REPLICA, detail)
    CLOCK.is_disputed = differs


def _judged(connection: sa.Connection, end: Head, is_start: bool) -> tuple[Fall, ...]:
    """The falls as the present clock sees them, with a new one if the log is ahead of it."""
    last_at = connection.execute(sa.select(head.c.last_at)).scalar_one()
    present = milliseconds_now()
    falls = tuple(_reviewed(each, present) for each in end.falls)
    # Another worker may keep the time from before a jump for a while, and lift the log again.
    is_recent = falls and 0 <= present - falls[-1].low < 1000 * HOLD_SECONDS
    if last_at - present > _LEAST_FALL_MS and (is_start or not is_recent):
        return *falls, Fall(end.last_decision, last_at, present)
    return falls


def _reviewed(fall: Fall, present: int) -> Fall:
    """A right clock climbs back through the fall. One that was behind leaps over it."""
    if fall.settled:
        return fall
    climbed = (present - fall.low) / (fall.high - fall.low)
    if climbed > 0.5:
        return fall._replace(wrong="later")
    return fall._replace(wrong="earlier", settled=climbed > 0.25)


def _store(connection: sa.Connection, locked: Head, falls: tuple[Fall, ...]) -> None:
    turned = [new for old, new in zip(locked.falls, falls, strict=False) if old.wrong != new.wrong]
    added = falls[len(locked.falls) :]
    details = [(_CAME_BACK, _word_return(each)) for each in turned if each.wrong == "later"]
    if details:
        alarms.close_alarms(connection, locked, "clock", _SET_BACK)
    for fall in added:
        details.append((_SET_BACK, _word_fall(connection, locked, fall)))
        connection.execute(head.update().values(last_at=fall.low))
    for fall in (*turned, *added):  # These slots are counted again.
        connection.execute(
            tallies.delete().where(tallies.c.slot >= slot_of(from_milliseconds(fall.low)))
        )
    connection.execute(head.update().values(falls=falls))
    under = locked.revision, read_revision(connection, locked.revision).model
    for name, text in details:
        alarms.add_alarm(connection, "clock", name, *under, text)


def _word_fall(connection: sa.Connection, locked: Head, fall: Fall) -> str:
    later = narrow(connection, ids_after(locked, None), Filter(since=from_milliseconds(fall.low)))
    text = f"The clock reads {_text(fall.low)}, but the log had reached {_text(fall.high)}."
    if later:
        text += (
            f" Decisions {later[0]} to {later[-1]} keep their `at`, but count as made now in "
            "statements, filters and deadlines."
        )
    row = schedule.c
    early = sa.select(row.id).where(row.status == "applied", row.at > from_milliseconds(fall.low))
    if numbers := ", ".join(map(str, connection.scalars(early.order_by(row.id)))):
        text += f" The scheduled changes {numbers} were applied early: check the limits."
    return f"{text} If it is this clock that is wrong, set it, and they count as before."


def _word_return(fall: Fall) -> str:
    return (
        f"The clock was behind, from {_text(fall.low)} on, and has come back. The decisions after "
        f"{fall.after} that it stamped keep their `at`, but count as made at {_text(fall.high)} "
        "in statements, filters and deadlines. Earlier ones count by their `at` again."
    )


def _text(milliseconds: int) -> str:
    return stamp(from_milliseconds(milliseconds))
