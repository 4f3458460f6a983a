"""One look at the log against the active revision: what it read, and the tests on that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sqlalchemy as sa

from demur.ledger.control.revisions import Revision
from demur.ledger.log.search import Filter, find_ids
from demur.monitoring.on_record import PartsOnRecord
from demur.monitoring.readings import Breach, RateTest, Reading
from demur.monitoring.watch import RECORD_ALPHA, Check, ScoredRows, Watch
from demur.service.monitor.record_window import RecordWindow
from demur.service.monitor.windows import AuditWindow, ColumnWindow, DecisionWindow, ScoreView
from demur.tables.schema.context import Context


@dataclass(frozen=True)
class Scope:
    """What an assessment is about. Two with equal scopes are the same.

    ids      the model's decisions that are in the log
    stop     the first audit among them that is still awaited, or else their end. Easy parts come
             back first, so a reading that passed over a late one would flatter the rule
    outcome  the last one's id
    resume   the places at which tests start again
    """

    revision: Revision
    watch: Watch
    view: ScoreView
    ids: range
    stop: int
    outcome: int
    resume: Mapping[Check, int]
    context: Context | None = None

    @property
    def awaited(self) -> int | None:
        return self.stop if self.stop in self.ids else None


@dataclass(frozen=True)
class Assessment:
    """The tests are run when they are asked for, since an alarm needs no interval.

    `audits` stop at the one that is awaited, and `ahead` are then the latest.
    """

    scope: Scope
    audits: ScoredRows
    ahead: ScoredRows | None
    decisions: ScoredRows
    records: Mapping[str, PartsOnRecord]

    @cached_property
    def breaches(self) -> dict[Check, Breach]:
        found = {check: test.breach for check, test in self._tests.items() if test.breach}
        return self._breaches_on_record | found

    @cached_property
    def readings(self) -> dict[Check, Reading]:
        """A running limit has one only if its record was read."""
        scope, watch = self.scope, self.scope.watch
        readings = {check: test.read() for check, test in self._tests.items()}
        for name, record in self.records.items():
            check, start = Check("constraint", name), self.audits.start
            if name in watch.running:
                stop, start = scope.view.place(scope.stop), 0
                readings[check] = record.read_running(watch.running[name], stop)
            if name in watch.recorded:
                readings[check] = record.with_floor(readings[check], watch.recorded[name], start)
        for check in self._breaches_on_record:
            readings[check] = replace(readings[check], is_sound=False)
        return readings

    @cached_property
    def _tests(self) -> dict[Check, RateTest]:
        return self.scope.watch.tests(self.audits, self.decisions, self.scope.resume, self.ahead)

    @cached_property
    def _breaches_on_record(self) -> dict[Check, Breach]:
        recorded, found = self.scope.watch.recorded, {}
        for name, record in self.records.items():
            if name in recorded:
                check, alpha = Check("constraint", name), RECORD_ALPHA / len(recorded)
                start = self.scope.resume.get(check, 0)
                if breach := record.find_breach(recorded[name].max, alpha, start):
                    found[check] = breach
        return found


class Windows:
    """All that is kept in memory of one model's decisions, or of those with one context."""

    def __init__(self, view: ScoreView, context: Context | None = None) -> None:
        self.view = view
        self.audits, self.decisions = AuditWindow(view, context), DecisionWindow(view, context)
        self.columns = ColumnWindow(view)
        self._ahead, self._on_record = AuditWindow(view, context), RecordWindow(view, context)

    def under(self, view: ScoreView) -> "Windows":
        """These, if the view is the same. The long record holds no scores, and outlasts a refit."""
        if view == self.view:
            return self
        windows = Windows(view)
        if (view.origin, view.gaps) == (self.view.origin, self.view.gaps):
            windows._on_record, self._on_record.view = self._on_record, view
        return windows

    def assess(self, connection: sa.Connection, scope: Scope, *, for_report: bool) -> Assessment:
        """Records are read only if they may raise an alarm, or a report has a running limit."""
        watch, ids, records = scope.watch, scope.ids, {}
        audits = self.audits.read(connection, range(ids.start, scope.stop))
        ahead = self._ahead.read(connection, ids) if scope.awaited else None
        if (for_report and watch.running) or _may_have_news(connection, watch, ids):
            cuts = {place for check, place in scope.resume.items() if check.kind == "constraint"}
            cuts |= {self.view.place(scope.stop)} if watch.running else set()
            records = self._on_record.read(connection, ids, watch.running | watch.recorded, cuts)
        return Assessment(scope, audits, ahead, self.decisions.read(connection, ids), records)


def _may_have_news(connection: sa.Connection, watch: Watch, ids: range) -> bool:
    """Whether a part that was not audited has an outcome, and an answer that can be a fault."""
    kinds = {"label"} if watch.recorded else set()
    for name, limit in watch.recorded.items():
        if name not in watch.running:
            kinds |= {"subset", "reject"} if limit.counts_rejects else {"subset"}
    undrawn = (Filter(decision=kind, audit=False, answered=True) for kind in kinds)
    return any(find_ids(connection, ids, 1, each) for each in undrawn)
