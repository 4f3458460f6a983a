"""Prometheus metrics: what this service has counted, and what the ledger says at the moment.

With several workers, each counts into a file in one folder, and whichever is scraped adds them
all up. A dead worker's file stays, so that no counter falls.
"""

import os
from collections import Counter as Occurrences
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from demur.errors import StorageUnavailable
from demur.ledger.callers.webhooks import list_webhooks
from demur.ledger.control.alarms import open_alarms
from demur.ledger.control.learning import LearningState, read_learning
from demur.ledger.control.revisions import read_revision
from demur.ledger.control.shadows import find_shadow
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log.decisions import Entry
from demur.ledger.log.kinds import answer_of
from demur.ledger.log.new_classes import read_new_classes
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.log.reviews import count_pending
from demur.rules.rule.menu import KINDS
from demur.rules.rule.rule import Rule
from demur.rules.running.account import State
from demur.rules.running.controller import suspended_limits
from demur.service.budget.standing import read_standing
from demur.service.monitor.assessment import Assessment
from demur.service.runtime.lease import is_training
from demur.service.steps import StepState

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that names the workers' folder. The library reads it when it is imported."""

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, database: Database) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(_Ledger(database))
        own: CollectorRegistry | None = self._registry
        if SHARED_FOLDER in os.environ:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
            own = None
        decisions = Counter("demur_decisions", "Decisions logged.", ["decision"], registry=own)
        self._decisions = {kind: decisions.labels(kind) for kind in KINDS}
        self._audits = Counter("demur_audits", "Decisions drawn for audit.", registry=own)
        self._commits = Counter("demur_commits", "Commits that logged decisions.", registry=own)
        self._failures = Counter(
            "demur_task_failures", "Failed passes of background tasks.", ["task"], registry=own
        )
        requests = Histogram(
            "demur_http_request_duration_seconds",
            "Requests, by the time until their answer was complete.",
            ["method", "route", "status"],
            buckets=_SECONDS,
            registry=own,
        )
        self._requests = cache(requests.labels)  # Finding the series costs more than counting.

    def count_commit(self, entries: Sequence[Entry]) -> None:
        if entries:
            self._commits.inc()
            self._audits.inc(sum(entry.audit for entry in entries))
            for kind, count in Occurrences(answer_of(each.decision) for each in entries).items():
                self._decisions[kind].inc(count)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).observe(seconds)

    def count_failures(self, task: str, count: int) -> None:
        self._failures.labels(task).inc(count)

    def render(self, assessment: Assessment | None = None) -> bytes:
        """The text format. It blocks, to read the database."""
        text = generate_latest(self._registry)
        return text + generate_latest(_Live(assessment)) if assessment else text


class _Live(Collector):
    """The monitor's readings."""

    def __init__(self, assessment: Assessment) -> None:
        self._assessment = assessment

    def collect(self) -> Iterator[Metric]:
        about = {
            "rate": "The live value of each constraint and signal.",
            "lower": "The lower end of its interval.",
            "upper": "The upper end of its interval.",
            "rows": "The rows behind it.",
        }
        gauges = [
            GaugeMetricFamily(f"demur_monitor_{name}", text, labels=["kind", "name"])
            for name, text in about.items()
        ]
        for check, reading in self._assessment.readings.items():
            values = (reading.value, *reading.interval, reading.rows)
            for gauge, value in zip(gauges, values, strict=True):
                if value is not None:
                    gauge.add_metric(check, value)
        yield from gauges


class _Ledger(Collector):
    """Gauges that are the same on every replica."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        readable = "demur_storage_readable", "Whether the database answered this scrape."
        try:
            with self._database.read() as connection:
                head = read_head(connection)
                revision = read_revision(connection, head.revision)
                alarms, outcomes = open_alarms(connection), last_outcome(connection)
                standing, new_classes = read_standing(connection), read_new_classes(connection)
                shadow = find_shadow(connection)
                settings = StepState.read(connection, head.step).settings
                learning = read_learning(connection)
                waiting, webhooks = count_pending(connection), list_webhooks(connection)
        except StorageUnavailable:
            yield GaugeMetricFamily(*readable, 0)
            return
        yield GaugeMetricFamily(*readable, 1)
        yield GaugeMetricFamily("demur_revision", "The active revision.", head.revision)
        yield GaugeMetricFamily("demur_last_decision", "The log's last id.", head.last_decision)
        model = GaugeMetricFamily("demur_model_info", "The active model.", labels=["model"])
        model.add_metric([revision.model], 1)
        yield model
        beside = GaugeMetricFamily("demur_shadow_info", "The shadow model.", labels=["model"])
        if shadow:
            beside.add_metric([shadow.model], 1)
        yield beside
        limits = GaugeMetricFamily(
            "demur_constraint_limit", "Each active limit.", labels=["constraint", "guarantee"]
        )
        suspended = suspended_limits(Rule.from_dict(revision.rule), settings)
        for stated in revision.result["constraints"]:
            guarantee = "estimated" if stated["name"] in suspended else stated["guarantee"]
            limits.add_metric([stated["name"], guarantee], stated["max"])
        yield limits
        yield from _budget_gauges(standing)
        yield from _learning_gauges(learning)
        yield GaugeMetricFamily("demur_review_waiting", "Held parts with no outcome.", waiting)
        failing = GaugeMetricFamily(
            "demur_webhook_failures", "The tries in a row that failed.", labels=["webhook"]
        )
        for webhook in webhooks:
            failing.add_metric([webhook.name], webhook.failures)
        yield failing
        yield GaugeMetricFamily("demur_last_outcome", "The last outcome's id.", outcomes)
        found = GaugeMetricFamily(
            "demur_new_class_parts", "Parts of a class that their model lacked.", labels=["class"]
        )
        for name, parts in new_classes.items():
            found.add_metric([name], parts)
        yield found
        yield GaugeMetricFamily("demur_alarms_open", "Alarms not yet acknowledged.", len(alarms))
        each = GaugeMetricFamily("demur_alarm", "Open alarms, by cause.", labels=["kind", "name"])
        for cause, count in Occurrences((alarm.kind, alarm.name) for alarm in alarms).items():
            each.add_metric(cause, count)
        yield each


def _budget_gauges(standing: dict[str, Any]) -> Iterator[Metric]:
    about = {
        "balance": "Each running limit's balance, in faults. Debt is negative.",
        "allowance": "Its allowance, in faults.",
        "overdue": "Its audits that are overdue, and count as faults.",
        "gave_way": "1 if it limits what people see, and is not being kept.",
    }
    for name, text in about.items():
        gauge = GaugeMetricFamily(f"demur_budget_{name}", text, labels=["constraint"])
        for limit in standing["limits"]:
            gauge.add_metric([limit["name"]], limit[name])
        yield gauge
    states = GaugeMetricFamily(
        "demur_budget_state", "1 for the state that it is in.", labels=["constraint", "state"]
    )
    for limit in standing["limits"]:
        for state in get_args(State):
            states.add_metric([limit["name"], state], limit["state"] == state)
    yield states
    closed = GaugeMetricFamily("demur_budget_closed_debt", "What dropped limits left unpaid.")
    closed.add_metric([], sum(max(0.0, -each["balance"]) for each in standing["closed"]))
    yield closed
    in_flight = "demur_budget_in_flight", "The parts since the oldest audit that is awaited."
    yield GaugeMetricFamily(*in_flight, standing["in_flight"])


def _learning_gauges(state: LearningState) -> Iterator[Metric]:
    for name, text, value in (
        ("training", "1 while a refit runs.", is_training(state)),
        ("failures", "The refits in a row that did not finish.", state.failures),
        ("last_outcome", "The last outcome that a refit has seen.", state.outcome),
    ):
        yield GaugeMetricFamily(f"demur_learning_{name}", text, value)
