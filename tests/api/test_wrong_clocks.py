"""A line that was started under a wrong clock recovers, and says what happened."""

import time
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from demur.ledger.clock import CLOCK
from demur.ledger.falls import Fall
from demur.ledger.log.counts import store_counts
from demur.service import timekeeping
from demur.service.models.audits import gather_audits
from demur.shapes import stamp
from tests.api.contract import checked
from tests.api.restarts import worker
from tests.inspection import audit_all, inspect, parts, send
from tests.lines import ROW, limits
from tests.servers import wait_until

DAY = timedelta(days=1)
YEAR = 365 * DAY


@pytest.fixture
def serving(database_url, bundle_dir, pool):
    return partial(worker, database_url, bundle_dir, pool)


@pytest.fixture
def set_clock(monkeypatch):
    """Of the whole machine, so no database server disputes it."""

    def set_clock(off):
        ahead = round(off.total_seconds() * 1e9)
        monkeypatch.setattr(CLOCK, "nanoseconds", lambda: time.time_ns() + ahead)

    return set_clock


def today():
    return {"since": stamp(datetime.now(UTC) - DAY), "until": stamp(datetime.now(UTC) + DAY)}


def clock_alarms(client):
    alarms = checked(client, client.get("/alarms?open=true"))["alarms"]
    return {each["name"]: each for each in alarms if each["kind"] == "clock"}


def charted(client):
    periods = client.get("/monitor/counts").json()["periods"]
    return sum(each["label"] + each["subset"] + each["reject"] for each in periods)


@pytest.mark.parametrize(("off", "alarm"), [(YEAR, "set back"), (-YEAR, "came back")])
def test_one_start_with_a_wrong_clock(serving, set_clock, database, off, alarm):
    keyed = {"json": ROW, "headers": {"Idempotency-Key": "first"}}
    with serving() as client:
        audit_all(client, guarantee="running")
        first = client.post("/predict", **keyed).json()
        send(client, parts(19, seed=1))
    set_clock(off)
    with serving() as client:
        wrong = send(client, parts(10, seed=2))
        set_clock(off + timedelta(seconds=25))
        wrong += send(client, parts(10, seed=3))
        store_counts(database)
    set_clock(timedelta(0))
    with serving() as client:
        right = send(client, parts(20, seed=4))
        assert abs(datetime.fromisoformat(right[0]["at"]) - datetime.now(UTC)) < DAY
        assert list(clock_alarms(client)) == [alarm]
        assert clock_alarms(client)[alarm]["detail"] in client.notices
        assert client.get("/decisions/21").json()["at"] == wrong[0]["at"]
        assert client.post("/predict", **keyed).json() == first

        statement = client.get("/statement", params=today()).json()
        assert statement["decisions"] == charted(client) == 60
        assert "wrong clock stamped the decisions 2" in statement["notices"][0]
        later = client.get("/statement", params={"since": right[0]["at"]}).json()
        assert later["decisions"] == 20
        assert len(client.get("/decisions", params=today()).json()["decisions"]) == 60

        set_clock(2 * DAY)
        budget = client.get("/budget?wait=30").json()
        assert budget["in_flight"] == 0 and budget["limits"][0]["overdue"] > 20


def test_a_recalibration_may_skip_an_audit_that_was_stamped_ahead(
    serving, set_clock, database, model
):
    set_clock(YEAR)
    with serving() as client:
        audit_all(client)
        send(client, parts(10, seed=1))
    set_clock(timedelta(0))
    with serving() as client:
        inspect(client, parts(20, seed=2))
    with database.read() as connection:
        overdue = datetime.now(UTC) + DAY
        assert len(gather_audits(connection, model, range(1, 31), overdue).rows) == 20


def test_a_clock_far_ahead_applies_no_scheduled_change(serving, set_clock):
    def status(client):
        return client.get("/schedule/1").json()["status"]

    with serving() as client:
        change = {"at": stamp(datetime.now(UTC) + DAY), "policy": limits(0.3)}
        client.post("/schedule", json=change).raise_for_status()
        set_clock(YEAR)
        wait_until(lambda: clock_alarms(client).get("schedule"))
        set_clock(timedelta(0))
        wait_until(lambda: not clock_alarms(client))
        set_clock(YEAR)
        alarm = wait_until(lambda: clock_alarms(client).get("schedule"))
        assert status(client) == "pending"
        client.post(f"/alarms/{alarm['id']}/acknowledge").raise_for_status()
        wait_until(lambda: status(client) == "applied")


def test_a_clock_that_has_run_on_is_believed_for_good():
    fall = Fall(after=9, high=1000, low=0)
    assert timekeeping._reviewed(fall, 1001).wrong == "later"
    assert timekeeping._reviewed(timekeeping._reviewed(fall, 1001), 5) == fall
    assert timekeeping._reviewed(timekeeping._reviewed(fall, 300), 1001).wrong == "earlier"


@pytest.mark.parametrize("off", [YEAR, -YEAR])
def test_a_replica_with_a_wrong_clock_goes_by_the_servers(backend, serving, monkeypatch, off):
    if backend == "sqlite":
        pytest.skip("It has no server.")
    ahead = round(off.total_seconds() * 1e9)
    monkeypatch.setattr(CLOCK, "own_nanoseconds", lambda: time.time_ns() + ahead)
    monkeypatch.setattr(CLOCK, "correction", 0)
    monkeypatch.setattr(CLOCK, "is_disputed", False)
    with serving() as client:
        send(client, parts(9, seed=1))
    with serving() as client:
        send(client, parts(9, seed=2))
        assert client.get("/statement", params=today()).json()["decisions"] == 18
        assert list(clock_alarms(client)) == ["replica"]
