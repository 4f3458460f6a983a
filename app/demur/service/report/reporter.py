"""The active revision's report, drawn in a child process and kept until the revision changes.

The drawing libraries would add to a worker's memory for good, and hold the interpreter's lock
against its predictions for seconds. The child takes them with it when it ends.
"""

import asyncio

from demur.errors import Overloaded
from demur.ledger.database import Database
from demur.ledger.revisions import read_revision
from demur.service.active import Active, Snapshot
from demur.service.report.drawing import draw_report
from demur.service.runtime.processes import ChildFailed, ProcessPool

SECONDS = 300


class Reporter:
    """One child at a time, however many callers wait. Use it from the event loop."""

    def __init__(self, database: Database, active: Active, pool: ProcessPool) -> None:
        self._database, self._active, self._pool = database, active, pool
        self._latest: tuple[int, asyncio.Task[bytes]] | None = None

    async def page(self) -> bytes:
        """The page of the revision that is active now, or of a later one."""
        wanted = (await asyncio.to_thread(self._active.refresh)).revision
        while self._latest:
            revision, drawing = self._latest
            if drawing.done() and (revision < wanted or drawing.exception()):
                break
            if revision >= wanted:
                return await asyncio.shield(drawing)
            await asyncio.wait([drawing])
        snapshot = self._active.snapshot
        drawing = asyncio.create_task(asyncio.to_thread(self._draw, snapshot))
        self._latest = snapshot.revision, drawing
        return await asyncio.shield(drawing)

    def _draw(self, snapshot: Snapshot) -> bytes:
        with self._database.read() as connection:
            stored = read_revision(connection, snapshot.revision)
        try:
            return self._pool.run_once(SECONDS, draw_report, snapshot.model.files, stored)
        except ChildFailed as error:
            raise Overloaded(
                "The report's process ended before the page was drawn, perhaps for want of memory "
                "or time. Try again, or run `demur report` on the bundle."
            ) from error
