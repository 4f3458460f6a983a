"""Reads the log against the active revision, and stores an alarm for each breach that it finds."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from demur.errors import DemurError
from demur.ledger.control import alarms
from demur.ledger.control.alarms import Alarm
from demur.ledger.control.revisions import Revision, first_of_lineage, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.counts import store_counts
from demur.ledger.times import now
from demur.monitoring.columns import read_columns, suspects
from demur.monitoring.readings import Reading
from demur.monitoring.signals import SIGNALS
from demur.monitoring.watch import Check, Rows, Watch
from demur.rules.policy.parsing import parse_policy
from demur.rules.problem.problem import compile_policy
from demur.service.active import Active, Snapshot
from demur.service.monitor.alarms import breach_facts, word_breach
from demur.service.monitor.assessment import Assessment, describe_assessment
from demur.service.monitor.record_window import RecordWindow
from demur.service.monitor.records import Records
from demur.service.monitor.windows import (
    AuditWindow,
    ColumnWindow,
    DecisionWindow,
    ScoreView,
    resume_places,
)
from demur.service.runtime.periodic import Periodic
from demur.service.runtime.serial import SerialExecutor
from demur.service.steps import log_alarm, update_step
from demur.tables.schema.context import Context

# The background task sleeps 300 times as long as it worked, within these seconds.
_REST, _LEAST_REST, _MOST_REST = 300, 2.0, 60.0
_ASSESS_SECONDS = 2.0


@dataclass(frozen=True)
class _Watched:
    """A revision, ready to be watched."""

    revision: Revision
    watch: Watch
    records: Records
    view: ScoreView
    audits: AuditWindow
    all_audits: AuditWindow
    decisions: DecisionWindow
    columns: ColumnWindow
    on_record: RecordWindow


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

    async def report(self, context: Context | None = None) -> dict[str, Any]:
        """The body of GET /monitor, on all that is in the log now and has this context."""

        def describe() -> dict[str, Any]:
            assessment = self._assess(for_report=True)
            if context:
                assessment = assessment.among(self._database, context, now() - self._deadline)
            return describe_assessment(self._database, assessment)

        return await self._thread.run(describe)

    async def try_assess(self) -> Assessment | None:
        """Bring the alarms up to date, unless that fails or takes long."""
        with suppress(DemurError, TimeoutError):
            return await asyncio.wait_for(self._thread.run(self._assess), _ASSESS_SECONDS)
        return None

    async def close(self) -> None:
        await self._thread.close()

    async def _watch(self) -> float:
        return min(max(_REST * await self._thread.run(self.check), _LEAST_REST), _MOST_REST)

    def check(self) -> float:
        """Raise alarms, and store the counts. It blocks, and gives its processor time."""
        start = time.thread_time()
        store_counts(self._database)
        self._assess()
        return time.thread_time() - start

    def _assess(self, *, for_report: bool = False) -> Assessment:
        with self._database.read() as connection:
            end = read_head(connection)
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            watched = self._watched = self._prepare(connection, snapshot)
            view, watch, records = watched.view, watched.watch, watched.records
            # The head was read before the snapshot, so no later model made any of these.
            ids = view.ids(end)
            odd = watched.columns.read(connection, ids)
            columns = [check.name for check in suspects(view.model, odd)]
            names = [*watch.needs_outcomes, *records.limits, *SIGNALS, *columns]
            latest = alarms.latest_alarms(connection, view.first_revision, names)
            audited = watched.audits.read(connection, ids, now() - self._deadline)
            ahead = watched.all_audits.read(connection, ids) if watched.audits.awaited else None
            earlier = self._assessment
            is_known = earlier is not None and (earlier.view, earlier.ids) == (view, ids)
            rows = earlier.rows if earlier and is_known else watched.decisions.read(connection, ids)
            resume = resume_places(view, latest.values())
            awaited = watched.audits.awaited_place
            counted = records.count(
                connection, watched.on_record, ids, resume, awaited, for_report=for_report
            )
        sampled = self._read(watch, audited, rows, ahead, resume)
        if earlier and earlier.counted is counted and earlier.sampled is sampled:
            readings = earlier.readings
        else:
            readings = records.read(sampled, counted, resume, audited.start, awaited)
        self._raise_alarms(watched, {**readings, **read_columns(view.model, odd, resume)}, latest)
        with self._database.read() as connection:
            open_alarms = alarms.open_alarms(connection)
        self._assessment = Assessment(
            watched.revision,
            watch,
            records,
            view,
            ids,
            audited,
            ahead,
            rows,
            watched.audits.awaited,
            resume,
            counted,
            sampled,
            readings,
            open_alarms,
        )
        return self._assessment

    def _prepare(self, connection: sa.Connection, snapshot: Snapshot) -> _Watched:
        """A new revision reuses the windows of the one before, if it looks at the same scores."""
        earlier, model, rule = self._watched, snapshot.model, snapshot.rule
        if earlier and earlier.revision.revision == snapshot.revision:
            return earlier
        revision = read_revision(connection, snapshot.revision)
        watch = Watch(compile_policy(parse_policy(revision.policy), model.evidence), rule)
        records = Records(revision, list(model.classes))
        known = min(earlier.revision.revision, revision.revision) if earlier else 0
        first = first_of_lineage(connection, revision.revision, known)
        if first is None:
            assert earlier
            first = earlier.view.first_revision
        view = ScoreView.of(connection, model, first, rule)
        if earlier and earlier.view == view:
            return replace(earlier, revision=revision, watch=watch, records=records)
        windows = AuditWindow(view), AuditWindow(view), DecisionWindow(view), ColumnWindow(view)
        return _Watched(revision, watch, records, view, *windows, RecordWindow(view))

    def _read(
        self,
        watch: Watch,
        audited: Rows,
        rows: Rows,
        ahead: Rows | None,
        resume: Mapping[Check, int],
    ) -> Mapping[Check, Reading]:
        """Readings are worked out again only where their rows have changed."""
        earlier = self._assessment
        if earlier is None or earlier.watch is not watch or earlier.resume != resume:
            return watch.read_audits(audited, resume, ahead) | watch.read_decisions(rows, resume)
        readings = earlier.sampled
        if audited is not earlier.audited or ahead is not earlier.ahead:
            readings = {**readings, **watch.read_audits(audited, resume, ahead)}
        if rows is not earlier.rows:
            readings = {**readings, **watch.read_decisions(rows, resume)}
        return readings

    def _raise_alarms(
        self,
        watched: _Watched,
        readings: Mapping[Check, Reading],
        latest: Mapping[tuple[str, str], Alarm],
    ) -> None:
        due = [
            check
            for check, reading in readings.items()
            if reading.breach and not (check in latest and latest[check].is_open)
        ]
        if not due:
            return
        revision, stored = watched.revision, []
        with self._database.write() as connection:
            if lock_head(connection).revision != revision.revision:
                return
            present = alarms.latest_alarms(
                connection, watched.view.first_revision, [check.name for check in due]
            )
            for check in due:
                if present.get(check) == latest.get(check):  # Else another worker was first.
                    detail = word_breach(check, readings[check], watched.view)
                    about = check.kind, check.name, revision.revision, revision.model, detail
                    facts = breach_facts(connection, check, readings[check], watched.view)
                    stored.append(alarms.add_alarm(connection, *about, **facts))
            update_step(connection)
        for alarm in stored:
            log_alarm(alarm)
