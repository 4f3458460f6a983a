"""Detects PostgreSQL connections whose server has restarted, or has stopped answering.

No time-out of libpq or of the server helps when the server is frozen: its kernel still
acknowledges each packet, and the client waits for ever. Shutting the socket ends that wait.
"""

import socket
import threading
import time
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc
from sqlalchemy.pool import ConnectionPoolEntry

_BYTES_A_SECOND = 5e6  # A slow link to a busy server.


def allow_transfer(connection: sa.Connection, size: int) -> float:
    """The seconds that so many bytes may take from now, which are no stall."""
    seconds = size / _BYTES_A_SECOND
    connection.info["excused"] = time.monotonic() + seconds
    return seconds


class Watchdog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy: dict[ConnectionPoolEntry, tuple[float, Any]] = {}

    def watch(self, engine: sa.Engine, idle_seconds: float) -> None:
        """Time each use of a connection, and ping it first if it was idle for `idle_seconds`.

        SQLAlchemy's own pre-ping has no time limit, and would add a round trip to every commit.
        """

        @sa.event.listens_for(engine, "checkout")
        def taken(connection: Any, entry: ConnectionPoolEntry, _proxy: object) -> None:
            moment = time.monotonic()
            entry.info.pop("excused", None)
            with self._lock:
                self._busy[entry] = moment, connection
            if moment - entry.info.get("returned", moment) > idle_seconds:
                try:
                    engine.dialect.do_ping(connection)
                except engine.dialect.loaded_dbapi.Error as error:
                    raise exc.InvalidatePoolError from error  # The pool connects anew.

        @sa.event.listens_for(engine, "checkin")
        def returned(_connection: object, entry: ConnectionPoolEntry) -> None:
            entry.info["returned"] = time.monotonic()
            with self._lock:
                self._busy.pop(entry, None)

    def cut_older_than(self, seconds: float) -> None:
        """Shut the socket of each connection in use for over `seconds`. This never blocks."""
        cutoff = time.monotonic() - seconds
        with self._lock:
            for entry, (since, connection) in self._busy.items():
                if entry.info.get("excused", since) < cutoff:
                    _cut(connection)


def _cut(connection: Any) -> None:
    # It may have been closed already, and then there is nothing left to do.
    with suppress(OSError, connection.OperationalError):
        link = socket.socket(fileno=connection.fileno())
        try:
            link.shutdown(socket.SHUT_RDWR)
        finally:
            link.detach()  # The socket is libpq's to close.
