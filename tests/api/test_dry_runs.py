"""A recalibration's dry run: what it shows, and that applying it gives just that."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from demur.ledger.schema import jobs as stored
from demur.ledger.times import now
from demur.service.models import building, dry_runs
from demur.service.models.audits import CERTIFY, split_of
from demur.service.runtime.jobs import expire_jobs
from tests.api.contract import assert_problem, checked
from tests.inspection import audit_all, error_of, inspect, parts, report, send
from tests.lines import limits, successor, switch_model


@pytest.fixture(autouse=True)
def fits(pool, monkeypatch):
    """One entry for each refit."""
    fits = []
    monkeypatch.setattr(
        pool, "around", lambda task, run: (task is building.recalibrate and fits.append(1)) or run()
    )
    return fits


@pytest.fixture
def drifted(client):
    audit_all(client, 0.2)
    return inspect(client, parts(300, seed=0, shift=1.5))


def recalibrate(client, **body):
    response = client.post("/recalibrate", json=body)
    assert response.status_code == 200, response.text
    return checked(client, response)


def refusal(client, **body):
    return assert_problem(client.post("/recalibrate", json=body), 409, "stale_dry_run")["detail"]


def age(database, **by):
    with database.write() as connection:
        connection.execute(stored.update().values(at=now() - timedelta(**by)))


@pytest.mark.parametrize("is_named", [True, False])
def test_another_replica_applies_what_was_shown(client, connect, drifted, fits, is_named):
    shown = recalibrate(client, dry_run=True, note="tried")
    assert not shown["from_dry_run"]
    later = inspect(client, parts(100, seed=1, mislabelled=1.0))
    report(client, [later[0] | {"truth": "w1"}, later[0] | {"truth": "w2"}])  # It used neither.
    body = {"apply": shown["dry_run_id"]} if is_named else {}
    made = recalibrate(connect(), note="lamp", **body)
    assert (made["from_dry_run"], made["dry_run_id"]) == (True, shown["dry_run_id"])
    assert (made["model"], made["result"]) == (shown["model"], shown["result"])
    assert made["policy"] == shown["policy"] | {"note": "lamp"} and len(fits) == 1
    assert client.get("/constraints").json()["model"] == shown["model"]


def test_one_that_an_earlier_release_stored_with_fewer_fields_is_applied(client, drifted, database):
    name = recalibrate(client, dry_run=True)["dry_run_id"]
    with database.write() as connection:
        result = connection.scalar(sa.select(stored.c.result))
        del result["terms"]["retest"]
        connection.execute(stored.update().values(result=result))
    assert recalibrate(client, apply=name)["from_dry_run"]


def test_one_whose_rule_the_line_would_not_trust_is_stale(client, drifted, database):
    name, before = recalibrate(client, dry_run=True)["dry_run_id"], client.get("/constraints")
    with database.write() as connection:
        result = connection.scalar(sa.select(stored.c.result))
        result["rule"] |= {"format": 2, "rejects_uncovered": False}
        connection.execute(stored.update().values(result=result))
    assert "an earlier release solved it" in refusal(client, apply=name)
    assert client.get("/constraints").json() == before.json()
    assert "fitted anew" in recalibrate(client)["notices"][0]
    assert not any("is held" in each for each in client.get("/constraints").json()["notices"])


def test_both_rules_are_tried_on_the_same_audits(client, drifted):
    shown = recalibrate(client, dry_run=True, policy=limits(0.25, audit=0.5))
    compared, certifying = shown["comparison"], [split_of(n) == CERTIFY for n in range(1, 301)]
    recalibrate(client, apply=shown["dry_run_id"])
    again = send(client, parts(300, seed=0, shift=1.5))
    for name, decisions, audit in (("active", drifted, 1.0), ("new", again, 0.5)):
        same = [each for each, is_used in zip(decisions, certifying, strict=True) if is_used]
        labelled = sum(each["decision"] == "label" for each in same) / len(same)
        side = compared[name]
        assert side["error"] == side["constraints"][0]["observed"] == pytest.approx(error_of(same))
        assert side["constraints"][0]["rows"] == compared["audits"] == len(same)
        assert side["workload"] == pytest.approx(1 - labelled * (1 - audit))
    assert compared["active"]["error"] > compared["new"]["error"]


def test_a_corrected_outcome_ends_it(client, drifted, fits):
    shown = recalibrate(client, dry_run=True)
    wrong = next(each for each in drifted if each["truth"] != "w1")
    report(client, [wrong | {"truth": "w1"}])
    assert f"decision {wrong['id']}," in refusal(client, apply=shown["dry_run_id"])
    made = recalibrate(client)
    assert not made["from_dry_run"] and made["model"] != shown["model"] and len(fits) == 2
    assert "corrected" in made["notices"][0] and "fitted anew" in made["notices"][0]


def test_it_undoes_no_later_change(client, drifted, model, database_url):
    name = recalibrate(client, dry_run=True)["dry_run_id"]
    other = client.post("/recalibrate", json={"apply": name, "skip_overdue": True})
    assert_problem(other, 422, "invalid_request", "apply")
    audit_all(client, 0.3)
    assert "limits have changed" in refusal(client, apply=name)
    audit_all(client, 0.2)
    switch_model(database_url, successor(model))
    assert "has been replaced" in refusal(client, apply=name)


def test_it_is_applied_once_whoever_asks(client, connect, drifted, fits):
    asked = {"json": {"dry_run": True}, "headers": {"Idempotency-Key": "k"}}
    shown = client.post("/recalibrate", **asked).json()
    assert client.post("/recalibrate", **asked).json() == shown and len(fits) == 1
    name = shown["dry_run_id"]
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda each: recalibrate(each, apply=name), [client, connect()])
    assert one == other == recalibrate(client, apply=name) and one["revision"] == 3
    audit_all(client, 0.3)
    assert "became revision 3" in refusal(client, apply=name)


def test_the_nearest_policy_is_tried_on_the_model_that_offered_it(client, drifted, fits):
    response = client.post("/recalibrate", json={"dry_run": True, "policy": limits(0.01)})
    nearest = assert_problem(response, 409, "insufficient_data")["nearest"]
    inspect(client, parts(100, seed=1, mislabelled=1.0))
    shown = recalibrate(client, dry_run=True, policy=nearest)
    assert recalibrate(client, policy=nearest)["model"] == shown["model"] and len(fits) == 1


def test_they_are_few_and_do_not_last(client, drifted, database, monkeypatch):
    monkeypatch.setattr(dry_runs, "MOST_KEPT", 1)
    first, second = (recalibrate(client, dry_run=True)["dry_run_id"] for _ in range(2))
    assert "not among the latest" in refusal(client, apply=first)
    age(database, hours=25)
    assert "24 hours" in refusal(client, apply=second)
    expire_jobs(database)
    with database.read() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(stored)) == 0


@pytest.mark.parametrize("is_named", [True, False])
def test_an_old_one_must_be_named(client, drifted, database, is_named):
    name = recalibrate(client, dry_run=True)["dry_run_id"]
    age(database, hours=2)
    assert recalibrate(client, apply=name if is_named else None)["from_dry_run"] == is_named


def test_a_repeat_that_overlaps_its_first_try_gets_the_same(client, connect, drifted, monkeypatch):
    name, other, first = recalibrate(client, dry_run=True)["dry_run_id"], connect(), []
    find_named = dry_runs.find_named

    def once_it_is_applied(*arguments):
        monkeypatch.setattr(dry_runs, "find_named", find_named)
        first.append(recalibrate(other, apply=name))
        return find_named(*arguments)

    monkeypatch.setattr(dry_runs, "find_named", once_it_is_applied)
    assert [recalibrate(client, apply=name)] == first
