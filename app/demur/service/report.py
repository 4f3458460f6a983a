"""The active revision's report, drawn in a child process and kept until the revision changes.

The drawing libraries would add to a worker's memory for good, and hold the interpreter's lock
against its predictions for seconds. The child takes them with it when it ends.
"""

import asyncio
import logging
from collections.abc import Mapping

from demur.errors import Overloaded
from demur.model.bundle.manifest import read_model
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Result
from demur.rules.rule.rule import Rule
from demur.service.revisions.history import RevisionReader
from demur.service.revisions.resources import Revision
from demur.service.runtime.processes import ChildFailed, ProcessPool

_SECONDS = 300


class Reporter:
    """One child at a time, however many callers wait. Use it from the event loop."""

    def __init__(self, history: RevisionReader, pool: ProcessPool) -> None:
        self._history, self._pool = history, pool
        self._latest: tuple[Revision, asyncio.Task[bytes]] | None = None

    async def page(self) -> bytes:
        """The page of the revision that is active now, or of a later one."""
        wanted = await asyncio.to_thread(self._history.current)
        while self._latest:
            drawn, drawing = self._latest
            is_current = drawn.revision > wanted.revision or drawn == wanted
            if drawing.done() and (not is_current or drawing.exception()):
                break
            if is_current:
                return await asyncio.shield(drawing)
            await asyncio.wait([drawing])
        drawing = asyncio.create_task(asyncio.to_thread(self._draw, wanted))
        self._latest = wanted, drawing
        return await asyncio.shield(drawing)

    def _draw(self, revision: Revision) -> bytes:
        files = self._history.model(revision.model).files
        try:
            return self._pool.run_once(_SECONDS, _draw_in_child, files, revision)
        except ChildFailed as error:
            raise Overloaded(
                "The report's process ended before the page was drawn, perhaps for want of memory "
                "or time. Try again, or run `demur report` on the bundle."
            ) from error


def _draw_in_child(files: Mapping[str, bytes], revision: Revision) -> bytes:
    # Where the home folder is read-only it would say, each time, that it uses a temporary one.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)

    # Imported here, since a worker imports this module too.
    from demur.reports.page import render_report
    from demur.reports.subject import Subject

    subject = Subject(
        read_model(files.__getitem__, "The active model"),
        Policy.model_validate(revision.policy),
        Rule.from_dict(revision.rule),
        Result.model_validate(revision.result),
        f"Revision {revision.revision} of the line, of {revision.at:%Y-%m-%d %H:%M} UTC",
    )
    return render_report(subject).encode()
