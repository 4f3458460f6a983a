"""Sets up SQLite's connections: a write is exclusive, and on disk once it is committed."""

import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from demur.errors import InvalidInput


def engine(url: sa.URL, timeout: float, *, writes: bool, **pool: Any) -> sa.Engine:
    if sqlite3.sqlite_version_info < (3, 35):  # For RETURNING.
        raise InvalidInput(
            f"This Python has SQLite {sqlite3.sqlite_version}, and demur needs 3.35 or later. "
            "Use a newer Python, or PostgreSQL.",
            field="db",
        )
    # With no isolation level the driver begins no transaction of its own.
    made = sa.create_engine(url, connect_args={"timeout": timeout, "isolation_level": None}, **pool)
    if not writes:
        return made

    @sa.event.listens_for(made, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        # Only a new file takes this. A page of the default size often holds just two decisions.
        connection.execute("PRAGMA page_size=8192")
        _enter_wal(connection, timeout)
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA fullfsync=ON")  # On macOS, fsync stops at the drive's cache.
        connection.execute("PRAGMA foreign_keys=ON")
        # A backup keeps the write-ahead log growing while it reads. This shrinks it afterwards.
        connection.execute(f"PRAGMA journal_size_limit={64 * 2**20}")

    @sa.event.listens_for(made, "begin")
    def lock(connection: sa.Connection) -> None:
        # SQLite has no row locks: this is its lock on the head row.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return made


def _enter_wal(connection: sqlite3.Connection, timeout: float) -> None:
    """Of two processes that switch a new file to WAL at once, one fails without waiting."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


class OpenFiles:
    """SQLite goes on writing to a file that has been deleted or replaced, and so loses it all."""

    def __init__(self, writer: sa.Engine) -> None:
        self._database = Path(str(writer.url.database)).resolve()
        self._log = Path(f"{self._database}-wal")
        self._opened: dict[Path, tuple[int, int]] = {}
        # The write-ahead log goes away with the last connection, and comes back as a new file.
        sa.event.listen(writer, "close", lambda *_: self._opened.pop(self._log, None))

    def lost(self) -> str | None:
        """Says which file is no longer the one that the first call found, if any."""
        for path in (self._database, self._log):
            present = _identity(path)
            if present:
                self._opened.setdefault(path, present)
            if self._opened.get(path, present) != present:
                return f"{path} has been deleted or replaced. Restore it, and restart demur."
        return None


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_dev, facts.st_ino
