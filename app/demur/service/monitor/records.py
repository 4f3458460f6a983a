"""Adds the faults on record to the readings of the active revision's limits."""

from collections.abc import Mapping
from dataclasses import replace

import sqlalchemy as sa

from demur.ledger.control.revisions import Revision
from demur.ledger.log.search import Filter, find_ids
from demur.monitoring.on_record import Counted, find_breach_on_record, read_running, with_floor
from demur.monitoring.readings import Reading
from demur.monitoring.watch import RECORD_ALPHA, Check, needs_no_outcome
from demur.service.monitor.record_window import RecordWindow
from demur.service.monitor.terms import Terms


class Records:
    """The limits that are running, or whose faults depend on the true class."""

    def __init__(self, revision: Revision, classes: list[str]) -> None:
        terms = Terms(revision.policy, classes, revision.rule.get("cells"))
        limits = {name: each[0] for name, each in terms.measures.items() if len(each) == 1}
        self._running = {
            name for name, each in limits.items() if terms.policy.is_running(each.constraint)
        }
        self._tested = {
            name for name, each in limits.items() if not needs_no_outcome(each.constraint)
        }
        # The answers whose outcomes can be news of a fault. The others are not worth a reading.
        self._telling = {"label"} if self._tested else set()
        for name in self._tested - self._running:
            self._telling |= {"subset", "reject"} if limits[name].counts_rejects else {"subset"}
        self.limits = {name: limits[name] for name in sorted(self._running | self._tested)}

    def count(
        self,
        connection: sa.Connection,
        window: RecordWindow,
        ids: range,
        resume: Mapping[Check, int],
        awaited: int | None,
        *,
        for_report: bool,
    ) -> dict[str, Counted]:
        """`awaited` is the place of the audit at which the readings stop.

        Nothing is read unless it may raise an alarm, or a report needs a running limit's interval.
        """
        undrawn = (Filter(decision=each, audit=False, answered=True) for each in self._telling)
        if not (for_report and self._running) and not any(
            find_ids(connection, ids, 1, each) for each in undrawn
        ):
            return {}
        cuts = {place for check, place in resume.items() if check.kind == "constraint"}
        cuts |= {awaited} if self._running and awaited else set()
        return window.read(connection, ids, self.limits, cuts)

    def read(
        self,
        readings: Mapping[Check, Reading],
        counted: Mapping[str, Counted],
        resume: Mapping[Check, int],
        start: int,
        awaited: int | None,
    ) -> dict[Check, Reading]:
        """`readings`, whose audits begin at the place `start`, and those of the running limits."""
        readings = dict(readings)
        for name, parts in counted.items():
            check, limit, is_running = (
                Check("constraint", name),
                self.limits[name],
                name in self._running,
            )
            reading = read_running(parts, limit, awaited) if is_running else readings[check]
            if name in self._tested:
                reading = with_floor(reading, parts, limit, 0 if is_running else start)
                alpha = RECORD_ALPHA / len(self._tested)
                if breach := find_breach_on_record(parts, alpha, resume.get(check, 0)):
                    reading = replace(reading, breach=reading.breach or breach, is_sound=False)
            readings[check] = reading
        return readings
