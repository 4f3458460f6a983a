from datetime import UTC, datetime, timedelta

from demur.ledger.times import now
from demur.service.models.deploying import deploy_model
from demur.shapes import stamp
from tests.api.contract import assert_problem, checked
from tests.lines import IMPOSSIBLE, ROW, limits, successor
from tests.servers import wait_until

LATER = "2999-01-01T06:00:00+02:00"


def schedule(client, at=LATER, policy=None, **more):
    return client.post("/schedule", json={"at": at, "policy": policy or limits(0.1), **more})


def test_a_change_is_applied_once_when_it_is_due(connect):
    client, other = connect(), connect()
    at = datetime.now(UTC) + timedelta(seconds=0.5)
    assert checked(client, schedule(client, at.isoformat()), 201)["status"] == "pending"
    wait_until(lambda: other.get("/schedule/1").json()["status"] == "applied")
    assert other.post("/predict", json=ROW).json()["revision"] == 2
    [revision] = client.get("/constraints/history?after=1").json()["revisions"]
    assert revision["cause"] == "schedule"
    assert datetime.fromisoformat(revision["at"]) >= at - timedelta(milliseconds=1)
    assert_problem(client.delete("/schedule/1"), 409, "not_pending")


def test_a_pending_change_can_be_listed_and_cancelled(client):
    change = schedule(client).json()
    assert change["at"] == "2999-01-01T04:00:00.000Z"
    assert checked(client, client.get("/schedule")) == {"schedule": [change], "next": 1}
    assert [client.delete("/schedule/1").status_code for _ in range(2)] == [204, 204]
    assert client.get("/schedule").json()["schedule"] == []
    assert client.get("/schedule?status=cancelled").json()["next"] == 1
    assert_problem(client.delete("/schedule/2"), 404, "not_found")


def test_a_change_is_checked_when_it_is_scheduled(client):
    for at in ("2999-01-01T06:00:00", "2001-01-01T00:00:00Z", "9999-12-31T23:59:00-05:00", "soon"):
        assert_problem(schedule(client, at), 422, "invalid_request", "at")
    unknown = {"constraints": [{"rate": "error", "class": "w9", "max": 0.1}]}
    response = schedule(client, policy=unknown)
    assert_problem(response, 422, "invalid_request", "policy.constraints.0.class")
    assert_problem(schedule(client, policy=IMPOSSIBLE), 409, "infeasible")
    assert client.get("/constraints/refusals").json()["refusals"][0]["cause"] == "schedule"
    client.put("/constraints", json=limits(0.2))
    assert_problem(schedule(client, if_revision=1), 412, "stale_revision")
    assert client.get("/schedule").json()["schedule"] == []


def both(error, review, **more):
    return {
        "constraints": [{"rate": "error", "max": error}, {"rate": "review", "max": review}],
        **more,
    }


def book(client, minutes, policy, **more):
    at = stamp(now().replace(second=0, microsecond=0) + timedelta(days=1, minutes=minutes))
    return checked(client, client.post("/schedule", json={"at": at, "policy": policy, **more}), 201)


def run_until(client, change):
    line = client.app_state["line"]
    line.scheduler.apply_due(datetime.fromisoformat(change["at"]))
    active = client.get("/constraints").json()["policy"]
    return [each["max"] for each in active["constraints"]], active["audit"]


def test_shifts_take_turns_and_keep_what_is_changed_in_between(client):
    client.put("/constraints", json=both(0.1, 0.5)).raise_for_status()
    night = book(client, 0, both(0.1, 0.3), keep_newer=True)
    day = book(client, 600, both(0.1, 0.5), keep_newer=True)
    plain = book(client, 1200, both(0.1, 0.6))
    notices = client.put("/constraints", json=both(0.08, 0.5, audit=0.1)).json()["notices"]
    assert (
        len(notices) == 1
        and "change 3" in notices[0]
        and "undo the newer audit, error" in notices[0]
    )
    outlooks = [
        each["outlook"]
        for each in checked(client, client.get("/schedule?outlook=true"))["schedule"]
    ]
    assert [each["kept"] for each in outlooks] == [["audit", "error"]] * 2 + [[]]
    assert run_until(client, night) == ([0.08, 0.3], 0.1)
    assert run_until(client, day) == ([0.08, 0.5], 0.1)
    assert run_until(client, plain) == ([0.1, 0.6], 0.02)


def test_the_outlook_says_what_happens_and_a_new_model_drops_nothing(client, database, model):
    revision = client.put("/constraints", json=both(0.1, 0.5)).json()["revision"]
    first = book(client, 0, both(0.1, 0.6), if_revision=revision)
    second = book(client, 0, both(0.1, 0.7), if_revision=revision)
    third = book(client, 60, both(0.1, 0.8), if_revision=revision)
    deploy_model(database, successor(model))
    outlooks = [
        each["outlook"]["dropped"]
        for each in client.get("/schedule?outlook=true").json()["schedule"]
    ]
    assert outlooks == ["same_time", None, "earlier_change"]
    assert run_until(client, second) == run_until(client, third) == ([0.1, 0.7], 0.02)
    settled = client.get(f"/schedule/{first['id']}").json()
    assert (settled["status"], settled["outlook"]) == ("superseded", None) and settled["settled_at"]
