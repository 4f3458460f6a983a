"""Connections to SQLite or PostgreSQL, set up so that the two behave alike."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import exc

from demur.errors import InvalidInput, StorageUnavailable
from demur.ledger.watchdog import Watchdog

_READERS = 8


class WriteOutcome(NamedTuple):
    """When a write ended, by the monotonic clock, and why it failed, if it did."""

    at: float
    failure: str | None


class Database:
    """Short reads, and writes that are durable once their block has ended.

    Writes have one connection to themselves. The head row would make a second one wait anyway,
    and this way no number of readers can keep a decision from being logged.
    """

    def __init__(self, url: str, timeout: float = 10.0) -> None:
        self.url = _parse(url)
        connect = _sqlite if self.url.get_backend_name() == "sqlite" else _postgresql
        self._reader = connect(self.url, timeout, writes=False)
        self._writer = connect(self.url, timeout, writes=True)
        self._timeout = timeout
        self._watchdog = Watchdog()
        if connect is _postgresql:
            self._watchdog.watch(self._reader, idle_seconds=0)
            self._watchdog.watch(self._writer, idle_seconds=0.25)
        self.last_write = WriteOutcome(-math.inf, None)

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees all that was committed before it."""
        with _storage_errors(), self._reader.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, committed at the end of the block. Lock the head row first."""
        try:
            with _storage_errors(), self._writer.begin() as connection:
                yield connection
        except StorageUnavailable as error:
            self.last_write = WriteOutcome(time.monotonic(), error.detail)
            raise
        self.last_write = WriteOutcome(time.monotonic(), None)

    def has_table(self, table: sa.Table) -> bool:
        """Unlike any other call, this creates no SQLite file where there is none."""
        if self.url.get_backend_name() == "sqlite" and not Path(str(self.url.database)).exists():
            return False
        with self.read() as connection:
            return sa.inspect(connection).has_table(table.name)

    def end_stalls(self) -> None:
        """Fail the work that has had time to wait for a lock, and as long again to finish."""
        self._watchdog.cut_older_than(2 * self._timeout)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()


@contextmanager
def _storage_errors() -> Iterator[None]:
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
    return url.set(drivername="sqlite")


def _engine(url: sa.URL, timeout: float, writes: bool, **options: Any) -> sa.Engine:
    size = 1 if writes else _READERS
    return sa.create_engine(url, pool_size=size, max_overflow=0, pool_timeout=timeout, **options)


def _sqlite(url: sa.URL, timeout: float, *, writes: bool) -> sa.Engine:
    # With no isolation level the driver begins no transaction of its own.
    arguments = {"timeout": timeout, "isolation_level": None}
    engine = _engine(url, timeout, writes, connect_args=arguments)
    if not writes:
        return engine

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        _enter_wal(connection, timeout)
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA foreign_keys=ON")
        # A backup keeps the write-ahead log growing while it reads. This shrinks it afterwards.
        connection.execute(f"PRAGMA journal_size_limit={64 * 2**20}")

    @sa.event.listens_for(engine, "begin")
    def lock(connection: sa.Connection) -> None:
        # SQLite has no row locks: this is its lock on the head row.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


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


def _postgresql(url: sa.URL, timeout: float, *, writes: bool) -> sa.Engine:
    milliseconds = math.ceil(timeout * 1000)
    engine = _engine(
        url,
        timeout,
        writes,
        # Named, since a stricter default would fail the writer that waited for the head row.
        isolation_level="READ COMMITTED" if writes else "AUTOCOMMIT",
        connect_args={"connect_timeout": math.ceil(timeout), "tcp_user_timeout": milliseconds},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.execute(f"SET lock_timeout = {milliseconds}")
        # A replica that freezes while it holds the head row must not stop the others for good.
        connection.execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")
        # An answer must outlive a crash, whatever the server's default. A stricter one stays.
        if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
            connection.execute("SET synchronous_commit = on")
        connection.commit()

    return engine
