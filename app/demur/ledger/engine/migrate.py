"""Migrates a database to the current schema."""

import logging
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from demur.errors import InvalidInput, StorageUnavailable
from demur.ledger.engine import sqlite
from demur.ledger.engine.database import Database
from demur.ledger.engine.restores import notice_restore
from demur.ledger.schema import head

_ADVISORY_LOCK = int.from_bytes(b"demur")

logger = logging.getLogger("demur")


def migrate(database: Database, *, takes_over: bool = True) -> None:
    """Run the pending migrations in one transaction. A lock serialises concurrent callers.

    Whatever opens a line calls this first, so it also notices a restored copy. An upgrade stops
    the replicas of an earlier release, so only a caller that `takes_over` from them may do that.
    """
    while True:
        is_behind = _is_behind(database)
        try:
            if is_behind and not takes_over:
                _require_stopped(database)
            return _upgrade(database)
        except StorageUnavailable as error:  # SQLite's lock times out, and an upgrade may be long.
            if not (is_behind and sqlite.is_locked(error)):
                raise
        logger.warning(f"Waiting for another process, which is upgrading or using {database}.")


def _require_stopped(database: Database) -> None:
    if not database.may_serve_earlier_release():
        return
    with database.write():  # That may be another upgrade, which this waits for on SQLite.
        is_behind = _is_behind(database)
    if is_behind:
        raise InvalidInput(
            f"{database} belongs to an earlier demur, and another process has it open. This "
            "command would upgrade it, and so stop a line that runs that release. Use that "
            "release's command; or stop the line, back up, and start it with this release.",
            field="db",
        )


def _upgrade(database: Database) -> None:
    with database.write() as connection:
        if connection.dialect.name == "postgresql":  # There may be no head row to lock yet.
            usual = connection.exec_driver_sql("SHOW lock_timeout").scalar()
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            # With no time-out, ALTER TABLE would wait for a backup, and block every writer.
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{usual}'")
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError as error:
            raise InvalidInput(
                f"{database} belongs to a newer demur or to another program ({error}). "
                "Upgrade demur, or give another --db.",
                field="db",
            ) from None
        except OSError as error:
            raise StorageUnavailable(f"{error}. {database} is unchanged.") from None
        notice_restore(database, connection)


def _is_behind(database: Database) -> bool:
    """Whether it holds a line that an earlier release wrote."""
    if not database.has_table(head):
        return False
    with database.read() as connection:
        present = MigrationContext.configure(connection).get_current_revision()
        return present != ScriptDirectory.from_config(alembic_config(connection)).get_current_head()


def alembic_config(connection: sa.Connection) -> Config:
    """What Alembic's commands need in order to work on `connection`."""
    package = Path(__file__).parents[2]
    scripts = package / "migrations"
    if not scripts.is_dir():  # In a checkout they are at the top, and not inside the package.
        scripts = package.parents[1] / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config
