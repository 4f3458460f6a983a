"""The active revision's report, drawn in a child process and kept until the revision changes.

The drawing libraries would add to a worker's memory for good, and hold the interpreter's lock
against its predictions for seconds. The child takes them with it when it ends.
"""

import asyncio
import os
import pickle
import subprocess
import sys
from contextlib import suppress

from demur.errors import Overloaded
from demur.ledger.database import Database
from demur.ledger.revisions import read_revision
from demur.service.active import Active, Snapshot

COMMAND = (sys.executable, "-P", "-m", "demur.reports.child")
SECONDS = 300


class Reporter:
    """One child at a time, however many callers wait. Use it from the event loop."""

    def __init__(self, database: Database, active: Active) -> None:
        self._database, self._active = database, active
        self._latest: tuple[int, asyncio.Task[bytes]] | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._closed = False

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

    async def aclose(self) -> None:
        self._closed = True
        if self._child:
            self._child.kill()
        if self._latest:
            await asyncio.gather(self._latest[1], return_exceptions=True)

    def _draw(self, snapshot: Snapshot) -> bytes:
        with self._database.read() as connection:
            stored = read_revision(connection, snapshot.revision)
        order = snapshot.model.files, stored.revision, stored.policy, stored.rule, stored.result
        threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        self._child = child = subprocess.Popen(
            COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | threads | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        assert child.stdin
        page = b""
        with suppress(BrokenPipeError, subprocess.TimeoutExpired), child:
            try:
                if not self._closed:
                    pickle.dump(order, child.stdin)  # Straight to the pipe: a bundle is large.
                    page, _ = child.communicate(timeout=SECONDS)
            finally:
                child.kill()
        if child.wait() != 0:
            raise Overloaded(
                "The report's process ended before the page was drawn, perhaps for want of memory "
                "or time. Try again, or run `demur report` on the bundle."
            )
        return page
