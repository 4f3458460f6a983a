"""Long polls of the log. They wait on the event loop, and hold no connection or thread."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

import sqlalchemy as sa

from demur.errors import Overloaded, StorageUnavailable
from demur.ledger.database import Database
from demur.ledger.head import read_head
from demur.ledger.search import Filter, Page, page_back, page_forward

T = TypeVar("T")

_LOOK_SECONDS = 0.05


class Feed:
    """This process's commits wake the polls at once. Those of others are found by one watcher,
    which looks at the head row while any poll waits, however many do.
    """

    def __init__(self, database: Database, max_waiting: int) -> None:
        self._database = database
        self._max_waiting = max_waiting
        self._waiting: dict[asyncio.Event, int] = {}  # Each poll's cursor.
        self._watcher: asyncio.Task[None] | None = None
        self._closed = False

    @property
    def closed(self) -> bool:
        return self._closed

    async def forward(
        self, after: int | Literal["latest"] | None, limit: int, wait: float, wanted: Filter
    ) -> Page:
        """The decisions after a cursor. If there are none, waits up to `wait` seconds for some."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + wait
        if after == "latest":
            after = (await self._read(read_head)).last_decision
        page = await self._page(after, limit, wanted)
        pause = 0.0
        while not page.documents and not self._closed and clock() < deadline:
            await asyncio.sleep(pause)
            await self._wait_beyond(page.next, deadline - clock())
            page = await self._page(page.next, limit, wanted)
            pause = _LOOK_SECONDS  # A poll for something rare need not look after every commit.
        return page

    async def back(self, before: int | None, limit: int, wanted: Filter) -> Page:
        return await self._read(lambda connection: page_back(connection, before, limit, wanted))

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
                self.announce((await self._read(read_head)).last_decision)
            await asyncio.sleep(_LOOK_SECONDS)

    async def _page(self, after: int | None, limit: int, wanted: Filter) -> Page:
        return await self._read(lambda connection: page_forward(connection, after, limit, wanted))

    async def _read(self, query: Callable[[sa.Connection], T]) -> T:
        def read() -> T:
            with self._database.read() as connection:
                return query(connection)

        return await asyncio.to_thread(read)
