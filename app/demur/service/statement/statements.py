"""A worker's access to statements.

Each is written in a child process of low priority, on connections of its own, so that it competes
with predictions for neither the interpreter nor the pool.
"""

from contextlib import closing

from demur.errors import Overloaded
from demur.ledger.engine.database import Database
from demur.ledger.log.search import Filter
from demur.service.runtime.processes import ChildFailed, ProcessPool
from demur.service.runtime.serial import SerialExecutor
from demur.service.statement.document import write_statement
from demur.settings import Settings

_SECONDS = 300
_MOST_WAITING = 16


class Statements:
    """One at a time, however many callers wait. Use it from the event loop."""

    def __init__(self, settings: Settings, pool: ProcessPool) -> None:
        self._settings, self._pool = settings, pool
        self._queue = SerialExecutor("statement", _MOST_WAITING, "statements are being written")

    async def write(self, wanted: Filter, *, as_page: bool) -> bytes:
        """The body of GET /statement."""
        arguments = self._settings.db, self._settings.db_seconds, wanted, as_page
        try:
            return await self._queue.run(lambda: self._pool.run(_SECONDS, _write, *arguments))
        except ChildFailed as error:
            raise Overloaded(
                "The statement's process ended before it was written, perhaps for want of time. "
                "Ask for a shorter period, or run `demur statement`."
            ) from error

    async def close(self) -> None:
        await self._queue.close()


def _write(url: str, timeout: float, wanted: Filter, as_page: bool) -> bytes:
    with closing(Database(url, timeout)) as database:
        statement = write_statement(database, wanted)
    if not as_page:
        return statement.model_dump_json().encode()

    from demur.reports.statement import render_statement  # A worker imports this module too.

    return render_statement(statement.model_dump(mode="json")).encode()
