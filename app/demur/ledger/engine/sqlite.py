"""Sets up SQLite's connections: a write is exclusive, and on disk once it is committed."""

import logging
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from demur.errors import InvalidInput

logger = logging.getLogger("demur")


def engine(url: sa.URL, timeout: float, *, writes: bool, **pool: Any) -> sa.Engine:
    if sqlite3.sqlite_version_info < (3, 35):  # For RETURNING.
        raise InvalidInput(
            f"This Python has SQLite {sqlite3.sqlite_version}, and demur needs 3.35 or later. "
            "Use a newer Python, or PostgreSQL.",
            field="db",
        )
    # With no isolation level the driver begins no transaction of its own.
    made = sa.create_engine(url, connect_args={"timeout": timeout, "isolation_level": None}, **pool)
    sa.event.listen(made, "do_connect", lambda *_: _keep_private(Path(str(url.database)).resolve()))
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


def is_locked(error: Exception) -> bool:
    """Whether a write failed because another process held the lock for the whole time-out."""
    cause = getattr(error.__cause__, "orig", None)
    return isinstance(cause, sqlite3.OperationalError) and cause.sqlite_errorname == "SQLITE_BUSY"


def is_open_elsewhere(database: Path, timeout: float) -> bool:
    """Whether any connection keeps the file open for so long. Each holds a shared lock on it."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        # A new connection each time, or two that both wait would keep each other out.
        alone = sqlite3.connect(database, timeout=0)
        with closing(alone), suppress(sqlite3.OperationalError):
            alone.execute("PRAGMA locking_mode=EXCLUSIVE")
            alone.execute("SELECT count(*) FROM sqlite_master")
            return False
        time.sleep(0.05)
    return True


def _keep_private(database: Path) -> None:
    """It holds the webhooks' secrets. SQLite gives its other files the mode of this one.

    A group keeps its access if somebody meant it to: if it may write, or others may not read.
    """
    if not database.exists():  # To open and close one that is in use would drop its locks.
        with suppress(OSError):  # SQLite says what is wrong.
            database.touch(0o600, exist_ok=False)
    for path in (database, Path(f"{database}-wal"), Path(f"{database}-shm")):
        try:
            if path.is_file() and (mode := path.stat().st_mode) & 0o007:
                path.chmod(mode & (0o770 if mode & 0o020 else 0o700))
        except FileNotFoundError:  # The last connection has just closed.
            continue
        except OSError as error:
            logger.warning("database readable by all", extra={"detail": str(error)})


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
