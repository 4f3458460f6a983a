"""Prometheus metrics: what this service has counted, and what the ledger says at the moment.

With several workers, each counts into a file in one folder, and whichever is scraped adds them
all up. A dead worker's file stays, so that no counter falls.
"""

import os
from collections import Counter as Occurrences
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from demur.errors import StorageUnavailable
from demur.ledger.callers.webhooks import list_webhooks
from demur.ledger.control import jobs
from demur.ledger.control.alarms import open_alarms
from demur.ledger.control.learning import LearningState, read_learning
from demur.ledger.control.revisions import read_revision
from demur.ledger.control.shadows import find_shadow
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log.decisions import Entry
from demur.ledger.log.outcomes import last_outcome, read_new_classes
from demur.ledger.log.reviews import count_pending
from demur.monitoring.readings import Reading
from demur.monitoring.watch import Check
from demur.rules.rule.menu import KINDS
from demur.rules.rule.rule import Rule
from demur.rules.running.account import State
from demur.rules.running.controller import suspended_limits
from demur.service.budget.report import BudgetReport, read_report
from demur.service.runtime.jobs import find_training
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
            self._audits.inc(sum(entry.document["audit"] for entry in entries))
            for kind, count in Occurrences(each.document["decision"] for each in entries).items():
                self._decisions[kind].inc(count)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).observe(seconds)

    def count_failures(self, task: str, count: int) -> None:
        self._failures.labels(task).inc(count)

    def render(self, readings: Mapping[Check, Reading] | None = None) -> bytes:
        """The text format. It blocks, to read the database."""
        text = generate_latest(self._registry)
        return text + generate_latest(_Live(readings)) if readings else text


class _Live(Collector):
    """The monitor's readings."""

    def __init__(self, readings: Mapping[Check, Reading]) -> None:
        self._readings = readings

    def collect(self) -> Iterator[Metric]:
        readings = self._readings.items()
        about = {
            "rate": "The live value of each constraint and signal.",
            "lower": "The lower end of its interval.",
            "upper": "The upper end of its interval.",
            "rows": "The rows behind it.",
        }
        figures = {check: (each.value, *each.interval, each.rows) for check, each in readings}
        for place, (name, text) in enumerate(about.items()):
            samples = ((check, each[place]) for check, each in figures.items())
            yield _gauge(f"demur_monitor_{name}", text, ["kind", "name"], samples)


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
                budget, new_classes = read_report(connection), read_new_classes(connection)
                shadow = find_shadow(connection)
                settings = StepState.read(connection, head.step).settings
                learning, training = read_learning(connection), find_training(connection)
                job_counts = jobs.count_jobs(connection)
                waiting, webhooks = count_pending(connection), list_webhooks(connection)
        except StorageUnavailable:
            yield GaugeMetricFamily(*readable, 0)
            return
        yield GaugeMetricFamily(*readable, 1)
        yield GaugeMetricFamily("demur_revision", "The active revision.", head.revision)
        yield GaugeMetricFamily("demur_last_decision", "The log's last id.", head.last_decision)
        yield _gauge("demur_model_info", "The active model.", ["model"], [([revision.model], 1)])
        beside = [([shadow.model], 1)] if shadow else []
        yield _gauge("demur_shadow_info", "The shadow model.", ["model"], beside)
        suspended = suspended_limits(Rule.from_dict(revision.rule), settings)
        limits = (
            (
                [each["name"], "estimated" if each["name"] in suspended else each["guarantee"]],
                each["max"],
            )
            for each in revision.result["constraints"]
        )
        yield _gauge(
            "demur_constraint_limit", "Each active limit.", ["constraint", "guarantee"], limits
        )
        yield from _budget_gauges(budget)
        yield from _learning_gauges(learning, training is not None)
        pairs = product(get_args(jobs.Kind), get_args(jobs.State))
        stored = ((pair, job_counts.get(pair, 0)) for pair in pairs)
        yield _gauge("demur_jobs", "The jobs on record.", ["kind", "state"], stored)
        yield GaugeMetricFamily("demur_review_waiting", "Held parts with no outcome.", waiting)
        tries = (([each.name], each.failures) for each in webhooks)
        yield _gauge(
            "demur_webhook_failures", "The tries in a row that failed.", ["webhook"], tries
        )
        yield GaugeMetricFamily("demur_last_outcome", "The last outcome's id.", outcomes)
        found = (([name], parts) for name, parts in new_classes.items())
        yield _gauge(
            "demur_new_class_parts", "Parts of a class that their model lacked.", ["class"], found
        )
        yield GaugeMetricFamily("demur_alarms_open", "Alarms not yet acknowledged.", len(alarms))
        causes = Occurrences((alarm.kind, alarm.name) for alarm in alarms)
        yield _gauge("demur_alarm", "Open alarms, by cause.", ["kind", "name"], causes.items())


def _gauge(
    name: str, text: str, labels: list[str], samples: Iterable[tuple[Sequence[str], float | None]]
) -> Metric:
    """Each sample has its labels' values, and a number unless that is not known."""
    gauge = GaugeMetricFamily(name, text, labels=labels)
    for values, number in samples:
        if number is not None:
            gauge.add_metric(values, number)
    return gauge


def _budget_gauges(budget: BudgetReport) -> Iterator[Metric]:
    about = {
        "balance": "Each running limit's balance, in faults. Debt is negative.",
        "allowance": "Its allowance, in faults.",
        "overdue": "Its audits that are overdue, and count as faults.",
        "gave_way": "1 if it limits what people see, and is not being kept.",
    }
    for name, text in about.items():
        samples = (([each.name], getattr(each, name)) for each in budget.limits)
        yield _gauge(f"demur_budget_{name}", text, ["constraint"], samples)
    states = (
        ([each.name, state], each.state == state)
        for each in budget.limits
        for state in get_args(State)
    )
    yield _gauge(
        "demur_budget_state", "1 for the state that it is in.", ["constraint", "state"], states
    )
    debt = sum(max(0.0, -each.balance) for each in budget.closed)
    yield GaugeMetricFamily("demur_budget_closed_debt", "What dropped limits left unpaid.", debt)
    in_flight = "demur_budget_in_flight", "The parts since the oldest audit that is awaited."
    yield GaugeMetricFamily(*in_flight, budget.in_flight)


def _learning_gauges(state: LearningState, is_training: bool) -> Iterator[Metric]:
    for name, text, value in (
        ("training", "1 while a refit runs.", is_training),
        ("failures", "The refits in a row that did not finish.", state.failures),
        ("last_outcome", "The last outcome that a refit has seen.", state.outcome),
    ):
        yield GaugeMetricFamily(f"demur_learning_{name}", text, value)
