"""Reads the log against the active revision, and stores an alarm for each breach that it finds."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import sqlalchemy as sa

from demur.deciding.rule_inputs import RuleInputs
from demur.errors import DemurError
from demur.ledger import alarms, audits
from demur.ledger.alarms import Alarm
from demur.ledger.counts import store_counts
from demur.ledger.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.revisions import Revision, read_revision
from demur.ledger.times import now
from demur.monitoring.readings import Reading
from demur.monitoring.signals import SIGNALS
from demur.monitoring.watch import Check, Rows, Watch
from demur.rules.policy.parsing import parse_policy
from demur.rules.problem.problem import compile_policy
from demur.service.active import Active, Snapshot
from demur.service.monitor.alarms import log_alarm, word_breach
from demur.service.monitor.assessment import Assessment, describe_assessment
from demur.service.monitor.windows import AuditWindow, DecisionWindow, ScoreView

T = TypeVar("T")

# Left to itself the monitor rests so many times as long as it works, within these seconds.
_REST, _LEAST_REST, _MOST_REST = 300, 2.0, 60.0
_GLANCE_SECONDS = 2.0

logger = logging.getLogger("demur")


@dataclass(frozen=True)
class _Subject:
    """A revision, ready to be watched."""

    revision: Revision
    watch: Watch
    view: ScoreView
    audits: AuditWindow
    decisions: DecisionWindow


class Monitor:
    """Every worker has one. They find the same breaches, and the head's lock lets one store each.

    It works on a thread of its own, and never changes a rule.
    """

    def __init__(self, database: Database, active: Active, audit_hours: float) -> None:
        self._database = database
        self._active = active
        self._deadline = timedelta(hours=audit_hours)
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="demur-monitor")
        self._subject: _Subject | None = None
        self._assessment: Assessment | None = None

    async def report(self) -> dict[str, Any]:
        """The body of GET /monitor, on all that is in the log now."""
        return await self._run(lambda: describe_assessment(self._database, self._look()))

    async def glance(self) -> Assessment | None:
        """Bring the alarms up to date, unless that fails or takes long."""
        with suppress(DemurError, TimeoutError):
            return await asyncio.wait_for(self._run(self._look), _GLANCE_SECONDS)
        return None

    async def keep_watch(self) -> None:
        """Raise alarms though nobody asks, and keep the tallies."""
        worked = 0.0
        while True:
            await asyncio.sleep(min(max(_REST * worked, _LEAST_REST), _MOST_REST))
            try:
                worked = await self._run(self._do_round)
            except DemurError:
                pass  # An outage is logged elsewhere, and the next round will catch up.
            except Exception:  # Later alarms depend on this task, so nothing may end it.
                logger.exception("monitor failed")
                worked = _MOST_REST

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(work))

    def _do_round(self) -> float:
        """Gives the processor time that it took."""
        start = time.thread_time()
        store_counts(self._database)
        self._look()
        return time.thread_time() - start

    def _look(self) -> Assessment:
        with self._database.read() as connection:
            end = read_head(connection)
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            subject = self._subject = self._take_up(connection, snapshot)
            view, watch = subject.view, subject.watch
            # The head was read before the snapshot, so no later model made any of these.
            first = max(view.origin, end.last_pruned) + 1
            ids = range(first, max(first, end.last_decision + 1))
            latest = alarms.latest_alarms(
                connection, view.model.id, [*watch.needs_outcomes, *SIGNALS]
            )
            audited = subject.audits.read(connection, ids, now() - self._deadline)
            earlier = self._assessment
            is_known = earlier is not None and (earlier.view, earlier.ids) == (view, ids)
            rows = earlier.rows if earlier and is_known else subject.decisions.read(connection, ids)
        resume = {
            Check(alarm.kind, alarm.name): view.place(alarm.resume_after + 1)
            for alarm in latest.values()
            if alarm.kind != "schedule" and alarm.resume_after is not None
        }
        readings = self._read(watch, audited, rows, resume)
        self._raise_alarms(subject, readings, latest)
        with self._database.read() as connection:
            open_alarms = alarms.open_alarms(connection)
        self._assessment = Assessment(
            subject.revision,
            watch,
            view,
            ids,
            audited,
            rows,
            subject.audits.awaited,
            resume,
            readings,
            open_alarms,
        )
        return self._assessment

    def _take_up(self, connection: sa.Connection, snapshot: Snapshot) -> _Subject:
        """The rows that one rule was watched on serve for the next, if the model is the same."""
        earlier, model, rule = self._subject, snapshot.model, snapshot.rule
        if earlier and earlier.revision.revision == snapshot.revision:
            return earlier
        revision = read_revision(connection, snapshot.revision)
        watch = Watch(compile_policy(parse_policy(revision.policy), model.evidence), rule)
        known = min(earlier.revision.revision, revision.revision) if earlier else 0
        origin = audits.start_of_service(connection, [model.id], revision.revision, known)
        if origin is None:
            assert earlier
            origin = earlier.view.origin
        view = ScoreView(model, origin, RuleInputs.of(rule))
        if earlier and earlier.view == view:
            return _Subject(revision, watch, view, earlier.audits, earlier.decisions)
        return _Subject(revision, watch, view, AuditWindow(view), DecisionWindow(view))

    def _read(
        self, watch: Watch, audited: Rows, rows: Rows, resume: Mapping[Check, int]
    ) -> dict[Check, Reading]:
        """Readings are worked out again only where their rows have changed."""
        earlier = self._assessment
        if earlier is None or earlier.watch is not watch or earlier.resume != resume:
            return watch.read_audits(audited, resume) | watch.read_decisions(rows, resume)
        readings = dict(earlier.readings)
        if audited is not earlier.audited:
            readings |= watch.read_audits(audited, resume)
        if rows is not earlier.rows:
            readings |= watch.read_decisions(rows, resume)
        return readings

    def _raise_alarms(
        self,
        subject: _Subject,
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
        revision, stored = subject.revision, []
        with self._database.write() as connection:
            if lock_head(connection).revision != revision.revision:
                return
            present = alarms.latest_alarms(
                connection, revision.model, [check.name for check in due]
            )
            for check in due:
                if present.get(check) == latest.get(check):  # Else another worker was first.
                    detail = word_breach(check, readings[check], subject.view.origin)
                    facts = check.kind, check.name, revision.revision, revision.model, detail
                    stored.append(alarms.add_alarm(connection, *facts))
        for alarm in stored:
            log_alarm(alarm)
