"""A stored job: who may run it, and what becomes of it when it fails or its worker is killed."""

from datetime import timedelta

import pytest

from demur.errors import Overloaded, PolicyRefused
from demur.ledger.control.jobs import Job, add_job, find_jobs, update_job
from demur.ledger.times import now
from demur.service.runtime import jobs
from demur.service.runtime.jobs import expire_jobs, holding, report_progress, start_in_turn
from tests.servers import wait_until


def stored(database, job):
    with database.read() as connection:
        [found] = find_jobs(connection, id=job.id)
    return found


def lapse(database, job, seconds=-1):
    with database.write() as connection:
        update_job(connection, job.id, until=now() + timedelta(seconds=seconds))


def test_only_a_lease_that_is_held_shows_as_training(client, database):
    job = Job("a", "refit", "running", now(), {})
    with database.write() as connection:
        add_job(connection, job)
    for state, left, shown in (
        ("running", 30, 1),
        ("running", -1, 0),
        ("running", 3600, 0),
        ("failed", 30, 0),
    ):
        with database.write() as connection:
            update_job(connection, "a", state=state, until=now() + timedelta(seconds=left))
        assert f"\ndemur_learning_training {shown}.0\n" in client.get("/metrics").text


def test_one_model_is_trained_at_a_time(database, monkeypatch):
    monkeypatch.setattr(jobs, "_WAIT_SECONDS", 0.01)
    start_in_turn(database, "refit", {})
    with pytest.raises(Overloaded, match="Another model is being trained"):
        start_in_turn(database, "retrain", {})
    assert start_in_turn(database, "recalibration", {}).state == "running"


def test_its_holder_renews_it_and_leaves_a_later_holder_alone(database, monkeypatch):
    monkeypatch.setattr(jobs, "_RENEW_SECONDS", 0.01)
    first = start_in_turn(database, "refit", {})
    with holding(database, first):
        report_progress(database, first, "Reading.")
        renewed = stored(database, first)
        wait_until(lambda: stored(database, first).until > renewed.until)
        assert stored(database, first).progress == "Reading."
        with database.write() as connection:  # As after an outage, in which another took over.
            update_job(connection, first.id, until=now())
            later = jobs.start_job(connection, "refit", {})
    assert (stored(database, first).state, stored(database, later)) == ("failed", later)


@pytest.mark.parametrize("seconds", [-1, 3600])
def test_one_whose_worker_was_killed_fails_cleanly(database, caplog, seconds):
    job = start_in_turn(database, "recalibration", {})
    expire_jobs(database)
    assert stored(database, job) == job
    lapse(database, job, seconds)
    expire_jobs(database)
    failed = stored(database, job)
    assert (failed.state, failed.until) == ("failed", None) and "worker stopped" in failed.error
    assert [each.job for each in caplog.records if each.getMessage() == "job failed"] == [job.id]


@pytest.mark.parametrize(
    ("error", "state", "said"),
    [
        (PolicyRefused("Too tight."), "refused", "Too tight."),
        (Overloaded("No memory."), "failed", "No memory."),
        (RuntimeError("unforeseen"), "failed", "The service's log has the error."),
    ],
)
def test_an_error_is_stored_and_shown_by_any_replica(client, database, error, state, said):
    job = start_in_turn(database, "retrain", {})
    with pytest.raises(type(error)), holding(database, job):
        raise error
    assert (stored(database, job).state, stored(database, job).error) == (state, said)
    assert f'demur_jobs{{kind="retrain",state="{state}"}} 1.0' in client.get("/metrics").text
