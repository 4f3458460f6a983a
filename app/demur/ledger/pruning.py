"""Deletes the oldest decisions, with their outcomes and steps. The head records where they end."""

import time
from datetime import datetime

import sqlalchemy as sa

from demur.ledger.budget import last_posted
from demur.ledger.bundles import drop_files
from demur.ledger.counts import slot_of
from demur.ledger.database import Database
from demur.ledger.head import lock_head, read_head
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
from demur.ledger.search import Filter, ids_after, narrow
from demur.ledger.steps import steps_over
from demur.ledger.webhooks import last_delivered

_ROWS_AT_ONCE, _PICTURES_AT_ONCE, _MODELS_AT_ONCE = 2000, 50, 5
# SQLite's blocked writers poll for the lock, so leave it free between transactions.
_PAUSE_SECONDS = 0.02


def ids_before(database: Database, moment: datetime) -> range:
    with database.read() as connection:
        return narrow(connection, ids_after(read_head(connection), None), Filter(until=moment))


def prune_through(database: Database, last: int) -> int:
    """Delete all decisions up to `last`, in short transactions that do not delay predictions.

    It stops short of any that an account or a webhook still needs, and gives the last deleted.
    """
    with database.read() as connection:
        unneeded = last_delivered(connection, last_posted(connection, last))
    prune_pictures(database, unneeded)
    while True:
        with database.write() as connection:
            done = lock_head(connection).last_pruned
            through = last_posted(connection, min(done + _ROWS_AT_ONCE, last))
            through = last_delivered(connection, through)
            if through <= done:
                return done
            made = sa.select(decisions.c.at).where(decisions.c.id == through)
            at = connection.execute(made).scalar_one()
            connection.execute(tallies.delete().where(tallies.c.slot < slot_of(at)))
            connection.execute(outcomes.delete().where(outcomes.c.decision <= through))
            connection.execute(pictures.delete().where(pictures.c.decision <= through))
            connection.execute(rechecks.delete().where(rechecks.c.decision <= through))
            connection.execute(decisions.delete().where(decisions.c.id.between(done, through)))
            connection.execute(contexts.delete().where(contexts.c.id.between(done, through)))
            connection.execute(balances.delete().where(balances.c.id.in_(_points(through))))
            [(_, step)] = steps_over(connection, range(through, through + 1))
            connection.execute(steps.delete().where(steps.c.id < step))
            connection.execute(head.update().values(last_pruned=through, pruned_at=at))
        time.sleep(_PAUSE_SECONDS)


def prune_pictures(database: Database, last: int, *, spare_waiting: bool = False) -> int:
    """Delete the pictures of the decisions up to `last`, a few at a time. Counts them."""
    number, row, deleted, done = pictures.c.decision, decisions.c, 0, 0
    query = sa.select(number).where(number > sa.bindparam("done"), number <= last)
    if spare_waiting:
        waits = sa.and_(~row.answered, sa.or_(row.audit, row.decision != "label"))
        query = query.where(~sa.exists().where(row.id == number, waits))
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
    following = sa.select(decisions.c.revision).where(decisions.c.id == last + 1)
    oldest = connection.scalar(following) or read_head(connection).revision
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
    """The points of the balances' history that are older than any decision left."""
    oldest = balances.select().order_by(balances.c.id).limit(_ROWS_AT_ONCE).subquery()
    return sa.select(oldest.c.id).where(oldest.c.after_decision < through)
