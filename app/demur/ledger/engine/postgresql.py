"""Sets up PostgreSQL's sessions, so that durability and locking ignore the server's defaults."""

import math
from typing import Any

import sqlalchemy as sa

from demur.errors import InvalidInput


def engine(url: sa.URL, timeout: float, *, writes: bool, **pool: Any) -> sa.Engine:
    milliseconds = math.ceil(timeout * 1000)
    made = sa.create_engine(
        url,
        # Explicit, since a stricter default would fail the writer that waited for the head row.
        isolation_level="READ COMMITTED" if writes else "AUTOCOMMIT",
        connect_args={
            "connect_timeout": math.ceil(timeout),
            "tcp_user_timeout": milliseconds,
            "client_encoding": "UTF8",
            "fallback_application_name": "demur",
        },
        **pool,
    )
    settings = {
        # psycopg reads times only in this style, and none that a zone pushes past the year 9999.
        "DateStyle": "ISO",
        "TimeZone": "UTC",
        "array_nulls": "on",  # Or a missing ref would be logged as the text NULL.
        "lock_timeout": milliseconds,
        # A replica that freezes while it holds the head row must not stop the others for good.
        "idle_in_transaction_session_timeout": milliseconds,
        # From its eleventh run, a search could get a plan that ignores its values and scans.
        "plan_cache_mode": "auto" if writes else "force_custom_plan",
    }

    @sa.event.listens_for(made, "connect")
    def configure(connection: Any, _record: object) -> None:
        _require_unicode(connection)
        # A commit must survive a crash or a failover, so use `on` or the stricter `remote_apply`.
        # Always set it: a session that inherits the default would follow a configuration reload.
        level = connection.execute("SHOW synchronous_commit").fetchone()[0]
        durable = {"synchronous_commit": level if level == "remote_apply" else "on"}
        for name, value in (settings | durable).items():
            connection.execute(f"SET {name} = {value}")
        connection.commit()

    return made


def has_unnamed_sessions(connection: sa.Connection) -> bool:
    """Those of demur 0.2 and earlier have no name. Today's have one, as psql and pg_dump do."""
    query = """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND usename IS NOT NULL AND application_name = ''
    """
    return bool(connection.exec_driver_sql(query).scalar())


def _require_unicode(connection: Any) -> None:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):  # The second keeps whatever bytes it is given.
        connection.close()
        raise InvalidInput(
            f"The database's encoding is {encoding}, which cannot hold all text. "
            "Create it with ENCODING 'UTF8'.",
            field="db",
        )
