from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from demur.errors import PolicyRefused, SolveTimeout
from demur.ledger.control.revisions import list_refusals, list_revisions
from demur.ledger.control.schedule import list_scheduled
from demur.ledger.times import now
from demur.rules.policy.policy import Policy
from demur.service.revisions.revising import Preconditions
from demur.service.revisions.scheduler import ScheduleRequest
from tests.lines import IMPOSSIBLE, policy, switch_model


def hours(count):
    return now() + timedelta(hours=count)


def book(worker, due, policy, author, **more):
    worker.scheduler.add(ScheduleRequest(at=hours(due).isoformat(), policy=policy, **more), author)


def statuses(worker):
    with worker.database.read() as connection:
        return [change.status for change in list_scheduled(connection, 0, 100, None)]


def test_two_workers_apply_a_change_once(workers):
    book(workers[0], 1, policy(0.1), "ann")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda worker: worker.scheduler.apply_due(hours(2)), workers))
    with workers[0].database.read() as connection:
        [revision] = list_revisions(connection, 1, 100)
    assert (revision.cause, revision.author) == ("schedule", "ann")
    assert statuses(workers[0]) == ["applied"]


def test_a_policy_that_is_refused_at_once_is_logged_as_that_of_a_put_is(workers, caplog):
    with caplog.at_level("INFO", "demur"), pytest.raises(PolicyRefused):
        book(workers[0], 1, Policy.model_validate(IMPOSSIBLE), "ann")
    assert [(each.message, each.author) for each in caplog.records] == [("policy refused", "ann")]
    assert statuses(workers[0]) == []


def test_of_several_overdue_changes_only_the_latest_applies(workers):
    worker = workers[0]
    for due, error in ((2, 0.1), (1, 0.2), (9, 0.3)):
        book(worker, due, policy(error), None)
    worker.scheduler.apply_due(hours(3))
    assert statuses(worker) == ["applied", "superseded", "pending"]
    assert worker.active.refresh().revision == 2


@pytest.mark.parametrize(("changed", "status"), [(False, "applied"), (True, "superseded")])
def test_if_revision_yields_to_a_change_in_between(workers, changed, status):
    worker = workers[0]
    book(worker, 1, policy(0.1), None, if_revision=1)
    if changed:
        worker.policies.put(policy(0.2), Preconditions())
    worker.scheduler.apply_due(hours(2))
    assert statuses(worker) == [status]
    assert worker.active.refresh().revision == 2


def test_a_change_that_no_longer_suits_the_model_is_refused(workers, database_url, mixed_model):
    on_w1 = Policy.model_validate({"constraints": [{"rate": "error", "class": "w1", "max": 0.2}]})
    book(workers[0], 1, on_w1, None)
    switch_model(database_url, mixed_model)
    workers[0].scheduler.apply_due(hours(2))
    assert statuses(workers[0]) == ["refused"]


def test_a_refusal_when_due_is_kept_and_changes_nothing(workers, pool, monkeypatch):
    worker = workers[0]
    book(worker, 1, policy(0.1), None)
    refusal = worker.policies.preview(Policy.model_validate(IMPOSSIBLE), certify=True)[1]
    monkeypatch.setattr(pool, "around", lambda *_: refusal)
    worker.scheduler.apply_due(hours(2))
    with worker.database.read() as connection:
        assert [kept.cause for kept in list_refusals(connection, 0, 10)] == ["schedule"]
    assert (statuses(worker), worker.active.refresh().revision) == (["refused"], 1)


def test_a_change_that_times_out_is_not_tried_for_ever(workers, pool, monkeypatch):
    def time_out(*_, **__):
        raise SolveTimeout("Too slow.")

    book(workers[0], 1, policy(0.1), None)
    monkeypatch.setattr(pool, "around", time_out)
    for _ in range(2):
        with pytest.raises(SolveTimeout):
            workers[0].scheduler.apply_due(hours(2))
        assert statuses(workers[0]) == ["pending"]
    workers[0].scheduler.apply_due(hours(2))
    assert (statuses(workers[0]), workers[0].scheduler.next_due()) == (["refused"], None)
