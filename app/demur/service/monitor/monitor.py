"""Reads the log against the active revision, and stores an alarm for each breach that it finds."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from demur.errors import DemurError
from demur.ledger.control import alarms
from demur.ledger.control.alarms import Alarm
from demur.ledger.control.revisions import Revision, first_of_lineage, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.counts import store_counts
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.times import now
from demur.monitoring.columns import column_breaches, suspects
from demur.monitoring.readings import Breach, Reading
from demur.monitoring.signals import SIGNALS
from demur.monitoring.watch import Check, Watch
from demur.rules.policy.parsing import parse_policy
from demur.rules.problem.problem import compile_policy
from demur.service.active import Active, Snapshot
from demur.service.monitor.alarms import add_breach_alarm
from demur.service.monitor.assessment import Assessment, Scope, Windows
from demur.service.monitor.counts import ChartSpan, Counts, recent_counts
from demur.service.monitor.report import MonitorReport, write_report
from demur.service.monitor.windows import ScoreView, first_awaited
from demur.service.runtime.periodic import Periodic
from demur.service.runtime.serial import SerialExecutor
from demur.service.steps import update_step
from demur.tables.schema.context import Context

# The background task sleeps 300 times as long as it worked, within these seconds.
_REST, _LEAST_REST, _MOST_REST = 300, 2.0, 60.0
_ASSESS_SECONDS = 2.0

T = TypeVar("T")


class _Watched(NamedTuple):
    revision: Revision
    watch: Watch
    windows: Windows


class Monitor:
    """Every worker has one. They find the same breaches, and the head's lock lets one store each.

    It works on a thread of its own, and never changes a rule.
    """

    def __init__(self, database: Database, active: Active, audit_hours: float) -> None:
        self._database = database
        self._active = active
        self._deadline = timedelta(hours=audit_hours)
        self._thread = SerialExecutor("monitor")
        self._watched: _Watched | None = None
        self._assessment: Assessment | None = None
        self.task = Periodic("monitor", self._watch, _LEAST_REST, waits=True, retry=_MOST_REST)

    async def report(self, context: Context | None = None) -> MonitorReport:
        """On all that is in the log now and has this context."""
        return await self._thread.run(lambda: self._report(context))

    def counts(self, span: ChartSpan) -> Counts:
        return recent_counts(self._database, span)

    async def try_assess(self) -> Mapping[Check, Reading] | None:
        """The live readings, unless they fail or take long."""
        return await self._briefly(lambda: self._assess().readings)

    async def try_check(self) -> None:
        """Bring the alarms up to date, unless that fails or takes long."""
        await self._briefly(self._assess)

    async def close(self) -> None:
        await self._thread.close()

    async def _briefly(self, work: Callable[[], T]) -> T | None:
        with suppress(DemurError, TimeoutError):
            return await asyncio.wait_for(self._thread.run(work), _ASSESS_SECONDS)
        return None

    async def _watch(self) -> float:
        return min(max(_REST * await self._thread.run(self.check), _LEAST_REST), _MOST_REST)

    def check(self) -> float:
        """Raise alarms, and store the counts. It blocks, and gives its processor time."""
        start = time.thread_time()
        store_counts(self._database)
        self._assess()
        return time.thread_time() - start

    def _report(self, context: Context | None) -> MonitorReport:
        assessment = self._assess(for_report=True)
        with self._database.read() as connection:
            if context:
                whole = assessment.scope
                stop = first_awaited(connection, whole.ids, now() - self._deadline, context)
                scope = replace(whole, stop=stop, context=context)
                assessment = Windows(scope.view, context).assess(connection, scope, for_report=True)
            return write_report(connection, assessment)

    def _assess(self, *, for_report: bool = False) -> Assessment:
        with self._database.read() as connection:
            end = read_head(connection)
        snapshot, assessment = self._active.refresh(), self._assessment
        with self._database.read() as connection:
            revision, watch, windows = self._watched = self._prepare(connection, snapshot)
            view = windows.view
            # The head was read before the snapshot, so no later model made any of these.
            ids = view.ids(end)
            odd = windows.columns.read(connection, ids)
            columns = [check.name for check in suspects(view.model, odd)]
            names = [*watch.limits, *watch.running, *SIGNALS, *columns]
            latest = alarms.latest_alarms(connection, view.first_revision, names)
            outcome, resume = last_outcome(connection), view.resume_places(latest.values())
            stop = first_awaited(connection, ids, now() - self._deadline)
            scope = Scope(revision, watch, view, ids, stop, outcome, resume)
            if (
                assessment is None
                or assessment.scope != scope
                or (for_report and watch.running and not assessment.records)
            ):
                assessment = windows.assess(connection, scope, for_report=for_report)
        self._assessment = assessment
        breaches = assessment.breaches | column_breaches(view.model, odd, resume)
        self._raise_alarms(scope, breaches, latest)
        return assessment

    def _prepare(self, connection: sa.Connection, snapshot: Snapshot) -> _Watched:
        """A new revision keeps what it can of the windows of the one before."""
        earlier, model, rule = self._watched, snapshot.model, snapshot.rule
        if earlier and earlier.revision.revision == snapshot.revision:
            return earlier
        revision = read_revision(connection, snapshot.revision)
        watch = Watch(compile_policy(parse_policy(revision.policy), model.evidence), rule)
        known = min(earlier.revision.revision, revision.revision) if earlier else 0
        first = first_of_lineage(connection, revision.revision, known)
        if first is None:
            assert earlier
            first = earlier.windows.view.first_revision
        view = ScoreView.of(connection, model, first, rule)
        return _Watched(revision, watch, earlier.windows.under(view) if earlier else Windows(view))

    def _raise_alarms(
        self,
        scope: Scope,
        breaches: Mapping[Check, Breach],
        latest: Mapping[tuple[str, str], Alarm],
    ) -> None:
        due = [check for check in breaches if not (check in latest and latest[check].is_open)]
        if not due:
            return
        with self._database.write() as connection:
            if lock_head(connection).revision != scope.revision.revision:
                return
            names = [check.name for check in due]
            present = alarms.latest_alarms(connection, scope.view.first_revision, names)
            for check in due:
                if present.get(check) == latest.get(check):  # Else another worker was first.
                    add_breach_alarm(connection, scope, check, breaches[check])
            update_step(connection)
