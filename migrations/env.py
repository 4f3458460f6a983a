"""Runs the migrations on the caller's connection, or on DEMUR_DB for the `alembic` command."""

from contextlib import closing

import sqlalchemy as sa
from alembic import context

from demur.ledger.engine.database import Database
from demur.ledger.schema import metadata
from demur.settings import Settings


def run(connection: sa.Connection) -> None:
    # Batch mode, since SQLite alters most things by copying the table.
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    with closing(Database(Settings.load().db)) as database, database.write() as own:
        run(own)
