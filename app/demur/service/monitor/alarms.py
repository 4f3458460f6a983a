"""Raises and acknowledges alarms."""

from functools import partial
from typing import Any

import sqlalchemy as sa

from demur.figures import amount
from demur.ledger.callers.receipts import IdempotencyKey, recall_id, remember_id
from demur.ledger.control import alarms
from demur.ledger.control.alarms import Alarm
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.log.paging import Pager
from demur.ledger.log.reading import read_decisions
from demur.monitoring.columns import column_of
from demur.monitoring.readings import Breach
from demur.monitoring.signals import SIGNALS
from demur.monitoring.watch import Check
from demur.service.log.feed import Feed, PageRequest
from demur.service.monitor.assessment import Scope
from demur.service.monitor.windows import ScoreView
from demur.service.steps import update_step
from demur.shapes import Resource, stamp
from demur.tables.cells import quote


class AlarmPage(Resource):
    alarms: list[Alarm]
    next: int


class Alarms:
    """A worker's access to the stored alarms."""

    def __init__(self, database: Database, max_waiting_polls: int) -> None:
        self._database = database
        self._feed = Feed(database, alarms.last_alarm, max_waiting_polls)

    async def page(self, page: PageRequest, is_open: bool | None) -> AlarmPage:
        pager = Pager(alarms.last_alarm, partial(alarms.list_alarms, is_open=is_open), page.limit)
        found = await self._feed.page(page, pager.forward, pager.back)
        return AlarmPage(alarms=list(found.entries), next=found.next)

    def acknowledge(self, number: int, author: str | None, key: IdempotencyKey | None) -> Alarm:
        with self._database.write() as connection:
            locked = lock_head(connection)
            is_repeat = recall_id(connection, key)
            alarm = alarms.acknowledge_alarm(connection, locked, number, author)
            update_step(connection)
            if not is_repeat:
                remember_id(connection, key, number)
        return alarm

    def end_polls(self) -> None:
        self._feed.close()


def add_breach_alarm(connection: sa.Connection, scope: Scope, check: Check, breach: Breach) -> None:
    """Its facts are the figures in its detail, with the part at which the breach began."""
    rows, first = read_decisions(connection, [scope.view.number(breach.first)]), None
    if rows:
        first = {"id": int(rows.id[0]), "ref": rows.ref[0], "at": stamp(rows.time(0))}
    facts: dict[str, Any] = {
        "limit": breach.limit,
        "rate": breach.value,
        "rows": breach.rows,
        "first": first,
        "column": column_of(check),
    }
    if breach.found is not None:
        facts["found"] = breach.found
    revision, detail = scope.revision, _word_breach(check, breach, scope.view)
    alarms.add_alarm(connection, *check, revision.revision, revision.model, detail, **facts)


def _word_breach(check: Check, breach: Breach, view: ScoreView) -> str:
    seen = "" if breach.value is None else f"a rate of {breach.value:.3g} on "
    share = "" if breach.value is None else f"{breach.value:.1%} of "
    ids = f"decisions {view.number(breach.first)} to {view.number(breach.last)}"
    if column := column_of(check):
        return (
            f"The column {quote(column)} is missing, or has values that the model never saw, far "
            f"more often than in its table: {share}{breach.rows:,} rows, {ids}. Check its gauge."
        )
    if check.kind == "signal":
        return (
            f"The line has drifted: {SIGNALS[check.name]} is over {breach.limit:.1%}, with "
            f"{share}{breach.rows:,} rows, {ids}. GET /monitor shows which features moved."
        )
    if breach.found is not None:
        least = "" if breach.value is None else f", a rate of at least {breach.value:.3g}"
        return (
            f"{check.name} is over its limit of {breach.limit:g}: {amount(breach.found)} faults "
            f"are on record among {ids}{least}. Some are of parts that were not audited. Find the "
            "cause, and why the audits did not show it."
        )
    return (
        f"{check.name} is over its limit of {breach.limit:g}, with {seen}{breach.rows:,} rows "
        f"among {ids}. Find the cause, or POST /recalibrate on the audits since it began."
    )
