"""Long polls of the log. They wait on the event loop, and hold no connection or thread."""

import asyncio
from contextlib import suppress

from demur.errors import StorageUnavailable
from demur.ledger.database import Database
from demur.ledger.decisions import Page, page_back, page_forward
from demur.ledger.head import read_head

_LOOK_SECONDS = 0.05


class Feed:
    """This process's commits wake the polls at once. Those of others are found by one watcher,
    which looks at the head row while any poll waits, however many do.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[asyncio.Event, int] = {}  # Each poll's cursor.
        self._watcher: asyncio.Task[None] | None = None
        self._closed = False

    async def forward(self, after: int | None, limit: int, wait: float) -> Page:
        """The decisions after a cursor. If there are none, waits up to `wait` seconds for some."""
        page = await asyncio.to_thread(self._forward, after, limit)
        if page.documents or not wait or self._closed:
            return page
        woken = asyncio.Event()
        self._waiting[woken] = page.next
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), wait)
        finally:
            del self._waiting[woken]
        return await asyncio.to_thread(self._forward, page.next, limit)

    async def back(self, before: int | None, limit: int) -> Page:
        return await asyncio.to_thread(self._back, before, limit)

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

    async def _watch(self) -> None:
        while self._waiting:
            with suppress(StorageUnavailable):  # Each poll finds that out when its time is up.
                self.announce(await asyncio.to_thread(self._last_id))
            await asyncio.sleep(_LOOK_SECONDS)

    def _forward(self, after: int | None, limit: int) -> Page:
        with self._database.read() as connection:
            return page_forward(connection, after, limit)

    def _back(self, before: int | None, limit: int) -> Page:
        with self._database.read() as connection:
            return page_back(connection, before, limit)

    def _last_id(self) -> int:
        with self._database.read() as connection:
            return read_head(connection).last_decision
