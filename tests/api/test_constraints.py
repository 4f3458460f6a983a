import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.contract import assert_problem, checked
from tests.lines import IMPOSSIBLE, ROW, limits


def active(client):
    return client.get("/constraints").json()["revision"]


def refusals(client):
    return checked(client, client.get("/constraints/refusals"))["refusals"]


def test_a_put_makes_a_revision_that_every_route_reports_alike(client, model):
    response = client.put("/constraints", json=limits(0.1, note="new supplier: Müller"))
    revision = checked(client, response)
    assert (revision["revision"], revision["cause"], revision["model"]) == (2, "put", model.id)
    assert revision["result"]["constraints"][0]["bound"] <= 0.1
    assert response.headers["etag"] == client.get("/constraints").headers["etag"] == '"2"'
    assert client.get("/constraints").json() == client.get("/constraints/2").json() == revision
    history = checked(client, client.get("/constraints/history?after=1"))
    assert history == {"revisions": [revision], "next": 2}
    assert client.get("/constraints/history?after=2").json() == {"revisions": [], "next": 2}
    assert client.post("/predict", json=ROW).json()["revision"] == 2
    assert (
        client.put("/constraints", json=revision["policy"]).json()["policy"] == revision["policy"]
    )


def test_a_body_is_json_whatever_its_content_type_says(client):
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert client.put("/constraints", content=json.dumps(limits(0.1)), headers=form).is_success


@pytest.mark.parametrize(
    ("policy", "code"), [(IMPOSSIBLE, "infeasible"), (limits(0.001), "insufficient_data")]
)
def test_a_refusal_is_kept_and_leaves_the_rule(client, policy, code):
    response = client.put("/constraints", json=policy)
    checked(client, response, 409)
    problem = assert_problem(response, 409, code)
    [kept] = refusals(client)
    assert (kept["id"], kept["revision"], active(client)) == (1, 1, 1)
    assert kept["refusal"].items() <= problem.items()
    assert client.put("/constraints", json=problem["nearest"]).status_code == 200


def test_a_malformed_policy_names_its_field_and_is_not_kept(client):
    def one(**constraint):
        return json.dumps({"constraints": [{"rate": "error", "max": 0.1, **constraint}]})

    faults = {
        "": "body",
        "[]": "body",
        "null": "body",
        "{}": "constraints",
        "[" * 100_000: "body",
        one(max=float("nan")): "constraints.0.max",
        one(name="\ud800"): "body",
        one(name="\0"): "constraints.0.name",
        one(max=5): "constraints.0.max",
        one(rate="mistakes"): "constraints.0.rate",
        one(limit=0.1): "constraints.0.limit",
        one(**{"class": "w9"}): "constraints.0.class",
        json.dumps(limits(0.1, costs={"error": "high"})): "costs.error",
        '{"constraints": [], "note": %s}' % ("[" * 1000 + "]" * 1000): "note",
    }
    for body, field in faults.items():
        assert_problem(client.put("/constraints", content=body), 422, "invalid_request", field)
    assert (active(client), refusals(client)) == (1, [])


def test_too_many_constraints_are_refused_on_every_route(client):
    policy = {"constraints": [{"rate": "error", "max": 0.5}] * 257}
    assert_problem(client.put("/constraints", json=policy), 413, "too_large", "constraints")
    for path in ("/constraints/frontier", "/schedule"):
        response = client.post(path, json={"policy": policy})
        assert_problem(response, 413, "too_large", "policy.constraints")


def test_if_match(client):
    def put(tag):
        return client.put("/constraints", json=limits(0.1), headers={"if-match": tag})

    assert [put(tag).status_code for tag in ('"1"', 'W/"2"', '"9", "3"', "*")] == [200] * 4
    for tag in ('"4"', "soon", "9" * 5000):
        assert assert_problem(put(tag), 412, "stale_revision")["revision"] == 5
    restore = client.post("/constraints/1/restore", headers={"if-match": '"4"'})
    assert_problem(restore, 412, "stale_revision")


def test_restore_makes_a_new_revision_of_an_old_policy(client):
    earlier = client.put("/constraints", json=limits(0.1)).json()
    client.put("/constraints", json=limits(0.2))
    response = client.post("/constraints/2/restore")
    restored = checked(client, response, path="/constraints/{revision}/restore")
    assert (restored["revision"], restored["cause"]) == (4, "restore")
    assert restored["policy"] == earlier["policy"]
    assert_problem(client.post("/constraints/9/restore"), 404, "not_found")
    assert_problem(client.get(f"/constraints/{2**63 - 1}"), 404, "not_found")


def test_a_preview_says_what_a_put_would_and_stores_nothing(client):
    preview = checked(client, client.post("/constraints/preview", json=limits(0.1)))
    forecast = checked(client, client.post("/constraints/preview?certify=false", json=limits(0.1)))
    assert_problem(client.post("/constraints/preview", json=IMPOSSIBLE), 409, "infeasible")
    assert (active(client), refusals(client)) == (1, [])
    assert (preview["result"]["measured_on"], forecast["result"]["measured_on"]) == (
        "certify",
        "tune",
    )
    revision = client.put("/constraints", json=limits(0.1)).json()
    assert (preview.keys(), preview["policy"]) == (revision.keys(), revision["policy"])
    assert preview["result"]["cost"] == pytest.approx(revision["result"]["cost"], abs=0.005)


def test_the_frontier_has_a_result_or_a_refusal_for_each_value(client):
    def trace(vary, values, policy=None):
        body = {"policy": policy or limits(0.1), "vary": vary, "values": values}
        return client.post("/constraints/frontier", json=body)

    points = checked(client, trace(0, [0.001, 0.03, 0.2]))["points"]
    assert [point["value"] for point in points] == [0.001, 0.03, 0.2]
    assert (points[0]["result"], points[0]["refusal"]["code"]) == (None, "insufficient_data")
    assert points[1]["result"]["workload"] > points[2]["result"]["workload"]
    assert (active(client), refusals(client)) == (1, [])
    assert_problem(trace(1, [0.1]), 422, "invalid_request", "vary")
    assert_problem(trace(0, [0.1, 5]), 422, "invalid_request", "values.1")
    assert_problem(trace(0, [0.1], limits(5)), 422, "invalid_request", "policy.constraints.0.max")


def test_a_solve_stops_at_its_time_limit(connect):
    connect()
    client = connect(solve_seconds=1e-9)
    assert_problem(client.put("/constraints", json=limits(0.05)), 422, "solve_timeout")
    assert active(client) == 1


def test_a_solve_holds_up_no_prediction_and_its_queue_is_bounded(connect, during_the_next_task):
    client = connect(max_queued_solves=1)
    solving, release = threading.Event(), threading.Event()

    def slow():
        solving.set()
        assert release.wait(60)

    during_the_next_task(slow)
    with ThreadPoolExecutor(1) as pool:
        put = pool.submit(client.put, "/constraints", json=limits(0.1))
        assert solving.wait(60)
        during = client.post("/predict", json=ROW)
        second = client.put("/constraints", json=limits(0.2))
        release.set()
    assert (during.json()["revision"], put.result().json()["revision"]) == (1, 2)
    assert_problem(second, 503, "overloaded")
