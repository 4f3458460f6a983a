"""Long polls of a log. They wait on the event loop, and hold no connection or thread."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple, Protocol, TypeVar, TypeVarTuple

import sqlalchemy as sa

from demur.errors import Overloaded, StorageUnavailable
from demur.ledger.engine.database import Database


class _Page(Protocol):
    @property
    def next(self) -> int: ...

    @property
    def is_empty(self) -> bool: ...


T = TypeVar("T")
Ts = TypeVarTuple("Ts")
P = TypeVar("P", bound=_Page)

_LOOK_SECONDS = 0.05


class PageRequest(NamedTuple):
    """Up to `limit` entries after a cursor. If none is there yet, `wait` so many seconds."""

    after: int | Literal["latest"] | None
    limit: int
    newest_first: bool = False
    wait: float = 0


class Feed:
    """The polls of one log.

    `announce` wakes them at once after this worker's commit. Other workers' commits are found by
    one task, which reads the log's `end` for as long as any poll waits.
    """

    def __init__(
        self, database: Database, end: Callable[[sa.Connection], int], max_waiting: int
    ) -> None:
        self._database = database
        self._end = end
        self._max_waiting = max_waiting
        self._waiting: dict[asyncio.Event, int] = {}  # Each poll's cursor.
        self._watcher: asyncio.Task[None] | None = None
        self._closed = False

    async def page(
        self,
        wanted: PageRequest,
        forward: Callable[[sa.Connection, int | None], P],
        back: Callable[[sa.Connection, int | None], P],
    ) -> P:
        if wanted.newest_first:
            return await self._read(back, None if wanted.after == "latest" else wanted.after)
        return await self._follow(forward, wanted.after, wanted.wait)

    async def _follow(
        self,
        turn: Callable[[sa.Connection, int | None], P],
        after: int | Literal["latest"] | None,
        wait: float,
    ) -> P:
        """The page after a cursor. If it is empty, waits up to `wait` seconds for another."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + wait
        page = await self._read(turn, await self._read(self._end) if after == "latest" else after)
        pause = 0.0
        while page.is_empty and not self._closed and clock() < deadline:
            await asyncio.sleep(pause)
            await self._wait_beyond(page.next, deadline - clock())
            page = await self._read(turn, page.next)
            pause = _LOOK_SECONDS  # A filter that seldom matches is not run after every commit.
        return page

    def announce(self, last_id: int) -> None:
        """Wake the polls whose cursor is behind `last_id`."""
        for woken, cursor in self._waiting.items():
            if cursor < last_id:
                woken.set()

    def close(self) -> None:
        """Answer every poll now, and let no later one wait."""
        self._closed = True
        for woken in self._waiting:
            woken.set()

    async def _read(self, query: Callable[[sa.Connection, *Ts], T], *arguments: *Ts) -> T:
        def read() -> T:
            with self._database.read() as connection:
                return query(connection, *arguments)

        return await asyncio.to_thread(read)

    async def _wait_beyond(self, cursor: int, seconds: float) -> None:
        if self._closed:
            return
        if len(self._waiting) >= self._max_waiting:
            raise Overloaded(f"{len(self._waiting):,} polls are waiting. Try again shortly.")
        woken = asyncio.Event()
        self._waiting[woken] = cursor
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), seconds)
        finally:
            del self._waiting[woken]

    async def _watch(self) -> None:
        while self._waiting:
            with suppress(StorageUnavailable):  # Each poll finds that out when its time is up.
                self.announce(await self._read(self._end))
            await asyncio.sleep(_LOOK_SECONDS)
