"""Reads and writes, which behave alike on SQLite and PostgreSQL."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import exc

from demur.errors import InvalidInput, StorageUnavailable
from demur.ledger.engine import postgresql, sqlite
from demur.ledger.engine.watchdog import Watchdog
from demur.ledger.engine.witness import Witness

_READERS = 8


class LastWrite(NamedTuple):
    """When a write ended, by the monotonic clock, and why it failed, if it did."""

    at: float
    failure: str | None


class Database:
    """Short reads, and writes that are durable once their block has ended.

    Writes use one dedicated connection, so readers cannot exhaust the pool and block the log. A
    second one would only wait for the lock on the head row.

    `on_connect` is run in a transaction of its own, before the first write of each connection.
    """

    def __init__(self, url: str, timeout: float = 10.0) -> None:
        self.url = _parse(url)
        backend = sqlite if self.url.get_backend_name() == "sqlite" else postgresql
        pool = {"max_overflow": 0, "pool_timeout": timeout}
        self._reader = backend.engine(self.url, timeout, writes=False, pool_size=_READERS, **pool)
        self._writer = backend.engine(self.url, timeout, writes=True, pool_size=1, **pool)
        self._timeout = timeout
        self._watchdog = Watchdog()
        if backend is postgresql:
            self._watchdog.watch(self._reader, idle_seconds=0)
            self._watchdog.watch(self._writer, idle_seconds=0.25)
        self._files = sqlite.OpenFiles(self._writer) if backend is sqlite else None
        self.witness = Witness(Path(str(self.url.database)).resolve()) if self._files else None
        self.on_connect: Callable[[sa.Connection], None] | None = None
        self._lost: str | None = None
        self.last_write = LastWrite(-math.inf, None)

    def skip_syncing(self) -> None:
        """For a SQLite file that is to be thrown away. Call it before the first write."""
        sa.event.listen(
            self._writer, "connect", lambda opened, _: opened.execute("PRAGMA synchronous=OFF")
        )

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees all that was committed before it."""
        with _storage_errors(self._lost), self._reader.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, committed at the end of the block. Lock the head row first."""
        try:
            with _storage_errors(self._lost), self._writer.connect() as connection:
                if self.on_connect and "is_checked" not in connection.info:
                    with self._transaction(connection):
                        self.on_connect(connection)
                    connection.info["is_checked"] = True
                with self._transaction(connection):
                    yield connection
        except StorageUnavailable as error:
            self.last_write = LastWrite(time.monotonic(), error.detail)
            raise
        self.last_write = LastWrite(time.monotonic(), None)

    @contextmanager
    def _transaction(self, connection: sa.Connection) -> Iterator[None]:
        """Whoever locks the head on SQLite leaves its count of `writes` with the connection.

        The functions that are put in its list `on_commit` are called once it is committed.
        """
        notes = connection.info
        notes["writes"], notes["on_commit"] = 0, []
        with connection.begin():
            yield
            if self.witness and notes["writes"]:
                self.witness.open()
        if self.witness and notes["writes"]:
            self.witness.note(notes["writes"])
        for call in notes.pop("on_commit"):
            call()

    def has_table(self, table: sa.Table) -> bool:
        """Unlike any other call, this creates no SQLite file where there is none."""
        if self.url.get_backend_name() == "sqlite" and not Path(str(self.url.database)).exists():
            return False
        with self.read() as connection:
            return sa.inspect(connection).has_table(table.name)

    def may_serve_earlier_release(self) -> bool:
        """Whether a process that could be an earlier demur has it open."""
        if self.url.get_backend_name() == "sqlite":
            self.close()  # Its own connections would count. They open again when needed.
            return sqlite.is_open_elsewhere(Path(str(self.url.database)), self._timeout)
        with self.read() as connection:
            return postgresql.has_unnamed_sessions(connection)

    def check_files(self) -> None:
        """Fail every read and write for as long as the SQLite files are not those that are open."""
        self._lost = self._files.lost() if self._files else None
        if self._lost:
            self.last_write = LastWrite(time.monotonic(), self._lost)

    def end_stalls(self) -> None:
        """Abort connections in use for over twice the time-out: once for a lock, once to work."""
        self._watchdog.cut_older_than(2 * self._timeout)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()
        if self.witness:
            self.witness.close()


@contextmanager
def _storage_errors(lost: str | None) -> Iterator[None]:
    if lost:
        raise StorageUnavailable(lost)
    try:
        yield
    except exc.DBAPIError as error:
        reason = str(error.orig).strip().partition("\n")[0]
        raise StorageUnavailable(f"The database cannot be used: {reason}.") from error
    except exc.TimeoutError as error:
        raise StorageUnavailable("The database did not answer in time.") from error


def _parse(text: str) -> sa.URL:
    remedy = "Write sqlite:///FILE or postgresql://USER@HOST/NAME."
    try:
        url = sa.make_url(text)
    except (exc.ArgumentError, ValueError):
        raise InvalidInput(f"--db is not a database URL. {remedy}", field="db") from None
    backend = url.get_backend_name()
    if backend in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise InvalidInput(f"demur cannot keep its log in {backend}. {remedy}", field="db")
    if url.host or url.database in (None, "", ":memory:"):
        raise InvalidInput(f"--db names no SQLite file. {remedy}", field="db")
    if url.query:  # With uri=true, they could keep the log in memory or turn its locks off.
        raise InvalidInput(f"--db takes no parameters for SQLite. {remedy}", field="db")
    return url.set(drivername="sqlite")
