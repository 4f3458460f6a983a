"""A background task outlives an error, which is logged and counted."""

import pytest

from demur.ledger.engine.database import Database
from demur.service import background, extras
from demur.service.budget import budgets
from demur.service.budget.bookkeeper import Bookkeeper
from demur.service.models import trainer
from demur.service.monitor import monitor
from demur.service.reviews import reviews
from demur.service.reviews.queue import QueueWatch
from demur.service.revisions.scheduler import Scheduler
from demur.service.webhooks import delivery
from tests.servers import wait_until

CALLS = {
    "accounts": (Bookkeeper, "post"),
    "clock watch": (background, "check_clock"),
    "extras watch": (extras.Extras, "_look"),
    "key expiry": (background, "expire_receipts"),
    "learning": (trainer.Trainer, "_look"),
    "monitor": (monitor.Monitor, "check"),
    "queue watch": (QueueWatch, "check"),
    "schedule": (Scheduler, "next_due"),
    "storage watch": (Database, "end_stalls"),
    "webhooks": (delivery, "_take"),
}


def fail(*_arguments):
    raise RuntimeError("unforeseen")


def failures(client):
    lines = client.get("/metrics").text.splitlines()
    found = (each.split('"') for each in lines if each.startswith("demur_task_failures_total{"))
    return {task: float(rest[1:]) for _, task, rest in found}


@pytest.fixture
def hurried(monkeypatch):
    for module, *pauses in (
        (background, "_CHECK_SECONDS", "_LOOK_SECONDS"),
        (budgets, "_RETRY_SECONDS"),
        (delivery, "_LOOK_SECONDS"),
        (extras, "_LOOK_SECONDS"),
        (trainer, "_LOOK_SECONDS"),
        (monitor, "_LEAST_REST", "_MOST_REST"),
        (reviews, "_WATCH_SECONDS"),
    ):
        for pause in pauses:
            monkeypatch.setattr(module, pause, 0.05)
    monkeypatch.setattr(extras, "has_module", lambda _name: False)


def test_each_task_that_fails_is_logged_counted_and_goes_on(hurried, connect, monkeypatch, caplog):
    for owner, call in CALLS.values():
        monkeypatch.setattr(owner, call, fail)
    client = connect()
    wait_until(lambda: min(failures(client).values()) > 1)
    assert failures(client).keys() == CALLS.keys()
    logged = {(each.getMessage(), each.exc_info[0]) for each in caplog.records if each.exc_info}
    assert logged == {(f"{task} failed", RuntimeError) for task in CALLS}


def test_the_counts_begin_at_zero(hurried, connect):
    assert failures(connect()) == dict.fromkeys(CALLS, 0)
