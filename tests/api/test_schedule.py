from datetime import UTC, datetime, timedelta

from tests.api.contract import assert_problem, checked
from tests.lines import IMPOSSIBLE, ROW, limits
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
