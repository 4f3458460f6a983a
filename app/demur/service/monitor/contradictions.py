"""Tries a rule on the line's own audits, which may show it over a limit that is certified."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import sqlalchemy as sa

from demur.ledger.control import alarms
from demur.ledger.control.alarms import Alarm
from demur.ledger.control.revisions import first_of_lineage, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.model.model import Model
from demur.monitoring.readings import Breach, Reading
from demur.monitoring.watch import Check, Watch
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Forecast, Solution
from demur.rules.rule.rule import Rule
from demur.service.monitor.windows import AuditWindow, DecisionWindow, ScoreView, resume_places

A = TypeVar("A", Solution, Forecast)


@dataclass(frozen=True)
class _Windows:
    view: ScoreView
    audits: AuditWindow
    decisions: DecisionWindow


class Contradictions:
    """Keeps its windows between calls, so that each reads only what is new. Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._windows: _Windows | None = None

    def find(self, model: Model, policy: Policy, rule: Rule) -> dict[str, Breach]:
        """By name, the limits that `rule` breaks. Only the active model has audits to show it."""
        if not policy.constraints:
            return {}
        watch = Watch(compile_policy(policy, model.evidence), rule)
        with self._lock, self._database.read() as connection:
            head = read_head(connection)
            if read_revision(connection, head.revision).model != model.id:
                return {}
            windows = self._windows_for(connection, model, rule, head.revision)
            ids = windows.view.ids(head)
            samples = {
                True: lambda: windows.audits.read(connection, ids),
                False: lambda: windows.decisions.read(connection, ids),
            }
            rows = {need: samples[need]() for need in set(watch.needs_outcomes.values())}
            latest = alarms.latest_alarms(
                connection, windows.view.first_revision, list(watch.needs_outcomes)
            )
        resume = resume_places(windows.view, latest.values())
        found = {
            name: breach
            for need, sample in rows.items()
            for name, breach in watch.contradictions(sample, resume, need_outcomes=need).items()
        }
        on_record = [each for each in latest.values() if "found" in (each.facts or ())]
        if on_record and True in rows:
            found = _on_record(on_record, watch.read_audits(rows[True], resume)) | found
        return found

    def mark(self, model: Model, accepted: A, rule: Rule) -> A:
        """With a flag and a warning in its result for each limit that `rule` breaks."""
        breaches = self.find(model, accepted.policy, rule)
        result = accepted.result
        flagged = [
            each.model_copy(update={"contradicted": each.name in breaches})
            for each in result.constraints
        ]
        warnings = [
            word_contradiction(each.says, breaches[each.name])
            for each in flagged
            if each.contradicted
        ]
        changes = {"constraints": flagged, "warnings": warnings + result.warnings}
        return replace(accepted, result=result.model_copy(update=changes))

    def _windows_for(
        self, connection: sa.Connection, model: Model, rule: Rule, revision: int
    ) -> _Windows:
        view = ScoreView.of(connection, model, first_of_lineage(connection, revision) or 1, rule)
        if self._windows is None or self._windows.view != view:
            self._windows = _Windows(view, AuditWindow(view), DecisionWindow(view))
        return self._windows


def _on_record(raised: list[Alarm], readings: Mapping[Check, Reading]) -> dict[str, Breach]:
    """Faults that no audit found stand against the same limit, until later audits clear it."""
    found = {}
    for alarm in raised:
        reading, facts = readings.get(Check("constraint", alarm.name)), alarm.facts or {}
        if reading and reading.limit == facts["limit"] and (alarm.is_open or not reading.is_sound):
            found[alarm.name] = Breach(0, 0, facts["rows"], facts["rate"], facts["found"])
    return found


def word_contradiction(says: str, breach: Breach) -> str:
    seen = (
        ""
        if breach.value is None
        else f" Its rate was {breach.value:.3g}, on {breach.rows:,} parts."
    )
    return (
        f"The line's own parts contradict the limit “{says.removesuffix('.')}” under this "
        f"rule.{seen} They are not like the held-out rows, so no guarantee covers them. Find "
        "the cause, or recalibrate."
    )
