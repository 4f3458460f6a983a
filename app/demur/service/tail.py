"""Polls of a small log, such as the outcomes or the alarms, by the cursors of the decisions."""

import asyncio
import math
from collections.abc import Callable, Sequence
from typing import Literal, Protocol, TypeVar

import sqlalchemy as sa

from demur.errors import CursorAhead, Overloaded
from demur.ledger.database import Database
from demur.service.feed import Feed

_LOOK_SECONDS = 0.1


class _Numbered(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=_Numbered)
T_co = TypeVar("T_co", covariant=True)


class Lister(Protocol[T_co]):
    def __call__(
        self, connection: sa.Connection, ids: range, limit: int, *, falling: bool
    ) -> Sequence[T_co]: ...


class Tail:
    """Waiting polls share one look at the log's end, and are released when `feed` closes."""

    def __init__(
        self, database: Database, end: Callable[[sa.Connection], int], feed: Feed, max_waiting: int
    ) -> None:
        self._database = database
        self._read_end = end
        self._feed = feed
        self._max_waiting = max_waiting
        self._waiting = 0
        self._end, self._looked = 0, -math.inf

    async def forward(
        self, find: Lister[T], after: int | Literal["latest"] | None, limit: int, wait: float
    ) -> tuple[Sequence[T], int]:
        """The entries after a cursor, and the next cursor. Waits up to `wait` seconds for some."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + wait
        cursor = await self._look() if after == "latest" else after or 0
        while True:
            found, cursor = await asyncio.to_thread(self._page, find, cursor, limit)
            if found or not await self._wait_beyond(cursor, deadline):
                return found, cursor

    async def back(
        self, find: Lister[T], before: int | Literal["latest"] | None, limit: int
    ) -> tuple[Sequence[T], int]:
        """The entries before a cursor, newest first, and the next cursor."""

        def page() -> Sequence[T]:
            with self._database.read() as connection:
                stop = before if isinstance(before, int) else self._read_end(connection) + 1
                return find(connection, range(1, stop), limit, falling=True)

        found = await asyncio.to_thread(page)
        return found, found[-1].id if len(found) == limit else 1

    def _page(self, find: Lister[T], after: int, limit: int) -> tuple[Sequence[T], int]:
        with self._database.read() as connection:
            end = self._read_end(connection)
            if after > end:
                raise CursorAhead(
                    f"The cursor {after} is past the last id, {end}. The database may have been "
                    "replaced or restored: go on from an earlier id, or from after=latest.",
                    latest=end,
                )
            found = find(connection, range(after + 1, end + 1), limit, falling=False)
        return found, found[-1].id if len(found) == limit else end

    async def _wait_beyond(self, cursor: int, deadline: float) -> bool:
        """Whether the log grew past `cursor` in time."""
        clock = asyncio.get_running_loop().time
        if clock() < deadline and self._waiting >= self._max_waiting:
            raise Overloaded(f"{self._waiting:,} polls are waiting. Try again shortly.")
        self._waiting += 1
        try:
            while clock() < deadline and not self._feed.closed:
                await asyncio.sleep(min(_LOOK_SECONDS, deadline - clock()))
                if clock() - self._looked >= _LOOK_SECONDS:
                    self._looked = clock()
                    await self._look()
                if self._end > cursor:
                    return True
            return False
        finally:
            self._waiting -= 1

    async def _look(self) -> int:
        def read() -> int:
            with self._database.read() as connection:
                return self._read_end(connection)

        self._end = await asyncio.to_thread(read)
        return self._end
