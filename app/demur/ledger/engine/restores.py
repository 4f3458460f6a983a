"""Notices that a database is a copy, and skips every id that the original may have used since.

Nothing in a copy says what came after it. So ids are tied to the clock: a line that goes on from
any copy starts at `_IDS_A_SECOND` for each second of its age, which no line reaches by counting.
That stays within the 15 digits of a spreadsheet for 300 years, and so below 2^53 too.
"""

import logging
from dataclasses import replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from demur.ledger import schema
from demur.ledger.control.alarms import CLOSED_BY, acknowledge_alarm, add_alarm
from demur.ledger.control.revisions import Change, add_revision, read_revision
from demur.ledger.control.steps import add_step, read_step
from demur.ledger.engine.database import Database
from demur.ledger.engine.witness import Witness
from demur.ledger.head import Head, lock_head, next_id, read_head
from demur.ledger.schema import balances, head
from demur.ledger.times import from_milliseconds, now
from demur.shapes import stamp

_IDS_A_SECOND, _LEAST_SKIPPED = 100_000, 10**9
_FEWER = 10_000  # The other tables grow so many times more slowly than decisions and outcomes.
_OTHERS = schema.alarms, schema.api_keys, schema.refusals, schema.schedule, schema.shadows, balances

# A dump or a template gets new oids or a new cluster. A recovery to a point in time, or a standby
# that takes over, begins a new timeline. A crash changes none of these.
_POSTGRESQL_HOME = """
    SELECT (SELECT system_identifier FROM pg_control_system()),
           left(pg_walfile_name(pg_current_wal_lsn()), 8),
           (SELECT oid::bigint FROM pg_database WHERE datname = current_database()),
           'head'::regclass::oid::bigint
"""

Finding = Literal["original", "copy", "unsure"]

logger = logging.getLogger("demur")


def notice_restore(database: Database, connection: sa.Connection) -> None:
    """If this is a copy, skip ids and raise an alarm. It locks the head."""
    locked = lock_head(connection)
    if database.witness:
        finding = _examine_sqlite(connection, locked, database.witness)
    else:
        finding = _examine_postgresql(connection)
    if finding != "original" and locked.revision:
        _go_on(connection, locked, finding)


def _examine_sqlite(connection: sa.Connection, locked: Head, witness: Witness) -> Finding:
    """A change of owner alters the home as much as some copies do, and leaves it `unsure`."""
    earlier, writes = connection.execute(sa.select(head.c.home, head.c.writes)).one()
    is_known, witnessed = witness.knows(locked.ledger), witness.writes()
    home = witness.home(locked.ledger)
    connection.execute(head.update().values(home=home, writes=max(writes, witnessed)))
    lock_head(connection)  # So that this write counts as one after all that were witnessed.
    if is_known and witnessed >= writes:
        return "copy"
    if earlier in (None, home):  # None before the first start of a release that keeps one.
        return "original"
    return "unsure" if is_known and set(earlier) & set(home) else "copy"


def _examine_postgresql(connection: sa.Connection) -> Finding:
    earlier = connection.scalar(sa.select(head.c.home))
    home = list(connection.exec_driver_sql(_POSTGRESQL_HOME).one())
    if earlier != home:
        connection.execute(head.update().values(home=home))
    return "original" if earlier in (None, home) else "copy"


def _go_on(connection: sa.Connection, locked: Head, finding: Finding) -> None:
    """The active revision and step are stored again, under numbers that are past the gap."""
    active, state = read_revision(connection, locked.revision), read_step(connection, locked.step)
    last_at = max(active.at, from_milliseconds(connection.scalar(sa.select(head.c.last_at)) or 0))
    many, few = _skip_ids(connection, locked, last_at)
    skipped = replace(locked, revision=few, step=few, last_decision=many)
    change = Change(CLOSED_BY, "restore", active.model, active.policy)
    revision = add_revision(connection, skipped, change, active.rule, active.result).revision
    add_step(connection, skipped, state | {"revision": revision if state.get("revision") else 0})
    what = "is a copy" if finding == "copy" else "may be a copy, or its files have a new owner"
    detail = (
        f"This database {what}. It ends at decision {locked.last_decision} and revision "
        f"{locked.revision}, at {stamp(last_at)}. If it was restored, all that came later is lost: "
        "look at the parts that were held since, and make any change of limits, deployment and "
        "revocation of a key again. If it was only moved, nothing is lost. So that no id is used "
        f"twice, decisions go on from {many + 1}, and the same limits as revision {revision}."
    )
    facts = {"last_decision": locked.last_decision, "next_decision": many + 1}
    alarm = add_alarm(connection, "restore", finding, revision, active.model, detail, **facts)
    if finding == "unsure":
        acknowledge_alarm(connection, read_head(connection), alarm.id, CLOSED_BY)
    logger.warning("database restored", extra={"alarm": alarm.id, "detail": detail})


def _skip_ids(connection: sa.Connection, locked: Head, last_at: datetime) -> tuple[int, int]:
    """Gives the last id skipped among decisions and outcomes, and among all else."""
    stored, last_outcome = connection.execute(sa.select(head.c.gaps, head.c.last_outcome)).one()
    point = connection.execute(balances.select().order_by(balances.c.id.desc()).limit(1)).first()
    lasts = {"decisions": locked.last_decision, "outcomes": last_outcome}
    # The second is the greater only if a clock has been wrong.
    many = max(
        _LEAST_SKIPPED + _ids_since(read_revision(connection, 1).at),
        _FEWER + max(lasts.values()) + _ids_since(last_at),
    )
    many = min(many, (max(lasts.values()) + 2**53) // 2)
    others = locked.revision, locked.step, *(next_id(connection, table) for table in _OTHERS)
    few = max(many // _FEWER, max(others) + 1 + _ids_since(last_at) // _FEWER)
    bounds = {name: [last + 1, many + 1] for name, last in lasts.items()} | {
        "revisions": [locked.revision + 1, few + 1],
        "balances": [point.id + 1 if point else 1, few + 1],
    }
    gaps = {name: [*(stored[name] if stored else ()), gap] for name, gap in bounds.items()}
    connection.execute(head.update().values(gaps=gaps, last_decision=many, last_outcome=many))
    again = point._asdict() if point else {"after_decision": 0, "accounts": {}}
    connection.execute(balances.insert(), again | {"id": few + 1, "at": now()})
    return many, few


def _ids_since(moment: datetime) -> int:
    return round(_IDS_A_SECOND * abs((now() - moment).total_seconds()))
