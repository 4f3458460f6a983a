"""A worker's access to the running limits: keeps their accounts posted, and describes them."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from demur.ledger.control.budget import list_balances
from demur.ledger.control.revisions import read_active
from demur.ledger.engine.database import Database
from demur.ledger.times import now, stamp
from demur.service.budget.bookkeeper import Bookkeeper
from demur.service.budget.standing import read_standing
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

    async def report(self, wait: float) -> dict[str, Any]:
        """The body of GET /budget."""
        settled = False
        with suppress(TimeoutError):
            await asyncio.wait_for(
                self._thread.run(self._bookkeeper.catch_up), max(wait, _LEAST_WAIT)
            )
            settled = True
        return {"settled": settled, **await asyncio.to_thread(self._describe)}

    def history(self, seconds: float, points: int) -> dict[str, Any]:
        """The body of GET /budget/history. It blocks."""
        with self._database.read() as connection:
            steering = read_active(connection).rule.get("steering") or {"controls": []}
            found = list_balances(connection, now() - timedelta(seconds=seconds), points)
        limits = [
            {
                "name": control["name"],
                "points": [
                    {"at": stamp(each.at), "decision": each.after_decision}
                    | dict(zip(("balance", "state"), point, strict=True))
                    for each in found
                    if (point := each.accounts.get(control["account"]))
                ],
            }
            for control in steering["controls"]
            if control["is_running"]
        ]
        return {"limits": limits}

    async def close(self) -> None:
        await self._thread.close()

    async def _post(self) -> None:
        await self._thread.run(self._bookkeeper.post)

    def _describe(self) -> dict[str, Any]:
        with self._database.read() as connection:
            return read_standing(connection)
