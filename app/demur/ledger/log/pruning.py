"""Deletes the oldest decisions, with their outcomes and steps. The head records where they end."""

import time
from datetime import datetime

import sqlalchemy as sa

from demur.ledger.callers.webhooks import last_delivered
from demur.ledger.control.budget import last_posted
from demur.ledger.control.bundles import drop_files
from demur.ledger.engine.database import Database
from demur.ledger.falls import counted_at
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.counts import slot_of
from demur.ledger.log.search import Filter, find_ids, ids_after, narrow
from demur.ledger.schema import (
    balances,
    bundle_files,
    contexts,
    decisions,
    head,
    outcomes,
    pictures,
    rechecks,
    revisions,
    shadows,
    steps,
    tallies,
)

_ROWS_AT_ONCE, _PICTURES_AT_ONCE, _MODELS_AT_ONCE = 2000, 50, 5
# SQLite's blocked writers poll for the lock, so leave it free between transactions.
_PAUSE_SECONDS = 0.02


def ids_before(database: Database, moment: datetime) -> range:
    with database.read() as connection:
        return narrow(connection, ids_after(read_head(connection), None), Filter(until=moment))


def first_waiting(connection: sa.Connection, ids: range) -> int | None:
    """The first of `ids` whose part waits for an inspector, or for a second one."""
    again = sa.select(sa.func.min(rechecks.c.decision)).where(~rechecks.c.done)
    found = *find_ids(connection, ids, 1, Filter(pending=True)), connection.scalar(again) or 0
    return min((number for number in found if number in ids), default=None)


def last_unneeded(connection: sa.Connection, last: int, *, spare_waiting: bool) -> int:
    """The last decision, up to `last`, before any that an account or a webhook still needs."""
    waiting = first_waiting(connection, range(1, last + 1)) if spare_waiting else None
    return last_delivered(connection, last_posted(connection, waiting - 1 if waiting else last))


def prune_through(database: Database, last: int, *, spare_waiting: bool = False) -> int:
    """Delete all decisions up to `last`, in short transactions that do not delay predictions.

    It stops short of any that is still needed, and gives the last deleted.
    """
    with database.read() as connection:
        unneeded = last_unneeded(connection, last, spare_waiting=spare_waiting)
    prune_pictures(database, unneeded)
    while True:
        with database.write() as connection:
            locked = lock_head(connection)
            done = locked.last_pruned
            some = locked.gaps.first(range(done + 1, last + 1), _ROWS_AT_ONCE)
            unneeded = last_unneeded(connection, some.stop - 1, spare_waiting=spare_waiting)
            if not (some := locked.gaps.trim(range(done + 1, unneeded + 1))):
                return done
            through = some[-1]
            query = sa.select(decisions.c.at, decisions.c.step).where(decisions.c.id == through)
            made, step = connection.execute(query).one()
            at = counted_at(locked.falls, through, made)
            connection.execute(tallies.delete().where(tallies.c.slot < slot_of(at)))
            _prune_outcomes(connection, through)
            connection.execute(pictures.delete().where(pictures.c.decision <= through))
            connection.execute(rechecks.delete().where(rechecks.c.decision <= through))
            connection.execute(decisions.delete().where(decisions.c.id.between(done, through)))
            connection.execute(contexts.delete().where(contexts.c.id.between(done, through)))
            connection.execute(balances.delete().where(balances.c.id.in_(_points(through))))
            connection.execute(steps.delete().where(steps.c.id < step))
            connection.execute(head.update().values(last_pruned=through, pruned_at=at))
        time.sleep(_PAUSE_SECONDS)


def _prune_outcomes(connection: sa.Connection, through: int) -> None:
    """They go by their own ids, so that a poller finds no hole. A late one stays a while."""
    number, decision = outcomes.c.id, outcomes.c.decision
    # With `+ 0`, the planner walks the ids, and stops at the first that it finds.
    needed = sa.select(number).where(decision + 0 > through).order_by(number).limit(1)
    first = connection.scalar(needed)
    connection.execute(outcomes.delete().where(number < first if first else decision <= through))


def prune_pictures(database: Database, last: int, *, spare_waiting: bool = False) -> int:
    """Delete the pictures of the decisions up to `last`, a few at a time. Counts them."""
    number, row, deleted, done = pictures.c.decision, decisions.c, 0, 0
    query = sa.select(number).where(number > sa.bindparam("done"), number <= last)
    if spare_waiting:
        query = query.where(~sa.exists().where(row.id == number, row.hold, ~row.answered))
    while True:
        with database.read() as connection:
            some = connection.scalars(
                query.order_by(number).limit(_PICTURES_AT_ONCE), {"done": done}
            ).all()
        if not some:
            return deleted
        with database.write() as connection:
            deleted += connection.execute(pictures.delete().where(number.in_(some))).rowcount
        done = some[-1]
        time.sleep(_PAUSE_SECONDS)


def unneeded_models(database: Database, last: int) -> list[str]:
    """The learned models that no decision after `last`, later revision or shadow needs."""
    with database.read() as connection:
        return _unneeded(connection, last)


def prune_models(database: Database) -> int:
    """Delete the files of the learned models that no decision in the log needs. Counts them."""
    dropped = 0
    while True:
        with database.write() as connection:
            found = _unneeded(connection, lock_head(connection).last_pruned)[:_MODELS_AT_ONCE]
            for model in found:
                drop_files(connection, model)
        if not found:
            return dropped
        dropped += len(found)
        time.sleep(_PAUSE_SECONDS)


def _unneeded(connection: sa.Connection, last: int) -> list[str]:
    following = sa.select(decisions.c.revision).where(decisions.c.id > last)
    oldest = connection.scalar(following.order_by(decisions.c.id).limit(1))
    oldest = oldest or read_head(connection).revision
    model = revisions.c.model
    query = (
        sa.select(model)
        .distinct()
        .where(
            revisions.c.cause == "learn",
            model.not_in(sa.select(model).where(revisions.c.revision >= oldest).correlate(None)),
            model.not_in(sa.select(shadows.c.model).where(shadows.c.status == "watching")),
            model.in_(sa.select(bundle_files.c.model)),
        )
    )
    return list(connection.scalars(query))


def _points(through: int) -> sa.Select[int]:
    """The points of the balances' history that are older than any decision left.

    The latest stays: the next takes its id from it, and a webhook must not get an id twice.
    """
    latest = sa.select(sa.func.max(balances.c.id)).correlate(None).scalar_subquery()
    oldest = balances.select().order_by(balances.c.id).limit(_ROWS_AT_ONCE).subquery()
    return sa.select(oldest.c.id).where(oldest.c.after_decision < through, oldest.c.id < latest)
