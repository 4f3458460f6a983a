"""Tries a rule on the line's own audits, which may show it over a limit that is certified."""

import threading
from typing import TypeVar

from demur.ledger.control import alarms
from demur.ledger.control.alarms import Alarm
from demur.ledger.control.revisions import first_of_lineage, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.model.model import Model
from demur.monitoring.readings import Breach, RateTest
from demur.monitoring.watch import Watch
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Accepted
from demur.rules.rule.rule import Rule
from demur.service.monitor.assessment import Windows
from demur.service.monitor.windows import ScoreView

A = TypeVar("A", bound=Accepted)


class Contradictions:
    """Keeps its windows between calls, so that each reads only what is new. Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._windows: Windows | None = None

    def find(self, model: Model, policy: Policy, rule: Rule) -> dict[str, Breach]:
        """By name, the limits that `rule` breaks. Only the active model has audits to show it."""
        if not policy.constraints:
            return {}
        watch = Watch(compile_policy(policy, model.evidence), rule)
        with self._lock, self._database.read() as connection:
            head = read_head(connection)
            if read_revision(connection, head.revision).model != model.id:
                return {}
            first = first_of_lineage(connection, head.revision) or 1
            view = ScoreView.of(connection, model, first, rule)
            if self._windows is None or self._windows.view != view:
                self._windows = Windows(view)
            readers = {True: self._windows.audits.read, False: self._windows.decisions.read}
            needs = {each.needs_outcomes for each in watch.limits.values()}
            rows = {need: readers[need](connection, view.ids(head)) for need in needs}
            latest = alarms.latest_alarms(connection, first, list(watch.limits))
        resume, found = view.resume_places(latest.values()), {}
        for need, sample in rows.items():
            for check, test in watch.limit_tests(sample, resume, need_outcomes=need).items():
                if breach := test.contradiction() or _on_record(latest.get(check), test):
                    found[check.name] = breach
        return found

    def mark(self, model: Model, accepted: A) -> A:
        """With a flag and a warning in its result for each limit that its rule breaks."""
        breaches = self.find(model, accepted.policy, accepted.rule)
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
        return accepted.with_result(constraints=flagged, warnings=warnings + result.warnings)


def _on_record(alarm: Alarm | None, test: RateTest) -> Breach | None:
    """Faults that no audit found stand against the same limit, until later audits clear it."""
    if not (alarm and (facts := alarm.facts) and "found" in facts and facts["limit"] == test.limit):
        return None
    if not alarm.is_open and test.read().is_sound:
        return None
    return Breach(test.limit, 0, 0, facts["rows"], facts["rate"], facts["found"])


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
