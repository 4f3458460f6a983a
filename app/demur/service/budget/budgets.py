"""A worker's access to the running limits: keeps their accounts posted, and describes them."""

import asyncio
from contextlib import suppress

from demur.ledger.engine.database import Database
from demur.service.budget.bookkeeper import Bookkeeper
from demur.service.budget.report import BudgetHistory, BudgetReport, read_history, read_report
from demur.service.runtime.periodic import Periodic
from demur.service.runtime.serial import SerialExecutor
from demur.settings import Settings

_PASS_SECONDS, _RETRY_SECONDS = 0.2, 5.0
_LEAST_WAIT = 1.0


class Budgets:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._bookkeeper = Bookkeeper(database, settings.audit_hours, settings.audit_parts)
        self._thread = SerialExecutor("budget")
        self.task = Periodic("accounts", self._post, _PASS_SECONDS, retry=_RETRY_SECONDS)

    async def settle(self, wait: float) -> bool:
        """Whether all that is in the log now was posted within so many seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(max(wait, _LEAST_WAIT)):
                await self._thread.run(self._bookkeeper.catch_up)
            return True
        return False

    def describe(self, settled: bool) -> BudgetReport:
        with self._database.read() as connection:
            return read_report(connection, settled=settled)

    def history(self, seconds: float, points: int) -> BudgetHistory:
        with self._database.read() as connection:
            return read_history(connection, seconds, points)

    async def close(self) -> None:
        await self._thread.close()

    async def _post(self) -> None:
        await self._thread.run(self._bookkeeper.post)
