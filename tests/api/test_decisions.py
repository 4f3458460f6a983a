import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.ledger.log.pruning import prune_through
from tests.api.contract import assert_problem, checked
from tests.lines import ROW, limits
from tests.servers import wait_until


def page(client, **params):
    body = client.get("/decisions", params=params).raise_for_status().json()
    return [decision["id"] for decision in body["decisions"]], body["next"]


def waiting_polls(client):
    return len(client.app_state["line"].log._decisions._waiting)


def test_the_cursor_pages_through_the_log(client):
    assert page(client) == ([], 0)
    answered = client.post("/predict/batch", json={"items": [ROW] * 5}).json()["decisions"]
    assert checked(client, client.get("/decisions"))["decisions"] == answered
    assert page(client, after=1, limit=2) == ([2, 3], 3)
    assert page(client, after=5) == page(client, after="latest") == ([], 5)
    assert page(client, order="desc", limit=2) == ([5, 4], 4)
    assert page(client, order="desc", after=4) == ([3, 2, 1], 1)
    assert page(client, after=5, wait=0.05) == ([], 5)


def test_a_bad_cursor_is_named(client):
    assert_problem(client.get("/decisions?after=1"), 409, "cursor_ahead")
    assert_problem(client.get("/decisions/1"), 404, "not_found")
    assert_problem(client.get(f"/decisions/{2**63 - 1}"), 404, "not_found")
    assert_problem(client.get(f"/decisions/{10**30}"), 422, "invalid_request", "id")
    faults = [("after", -1), ("after", 10**30), ("after", "x"), ("limit", 0), ("limit", 1001)]
    for name, value in [*faults, ("wait", "nan"), ("wait", 61), ("order", "up"), ("colour", 1)]:
        assert_problem(client.get("/decisions", params={name: value}), 422, "invalid_request", name)


@pytest.mark.parametrize("same_worker", [True, False])
def test_a_long_poll_is_woken_by_a_decision(connect, same_worker):
    client = connect()
    other = client if same_worker else connect()
    with ThreadPoolExecutor(1) as pool:
        started = time.monotonic()
        poll = pool.submit(page, client, after="latest", wait=60)
        wait_until(lambda: waiting_polls(client))
        other.post("/predict", json=ROW)
        assert poll.result() == ([1], 1)
        assert time.monotonic() - started < 60, "It was not woken: its wait ran out."


def test_predictions_flow_while_two_hundred_polls_wait(client):
    with ThreadPoolExecutor(200) as pool:
        polls = [pool.submit(page, client, after=0, wait=60) for _ in range(200)]
        wait_until(lambda: waiting_polls(client) == 200)
        assert client.get("/readyz").status_code == 200
        assert client.post("/predict", json=ROW).json()["id"] == 1
        assert [poll.result() for poll in polls] == [([1], 1)] * 200


def test_each_filter_is_passed_on(client):
    client.put("/constraints", json=limits(0.5, audit=0))
    items = [{**ROW, "ref": "a"}, {"features": [1e6, 1e6], "ref": "b"}]
    first = client.post("/predict/batch", json={"items": items}).json()["decisions"][0]
    client.put("/constraints", json=limits(0.5, audit=1))
    last = client.post("/predict", json={**ROW, "ref": "a"}).json()
    assert page(client, ref="a") == ([1, 3], 3)
    assert page(client, decision="reject") == ([2], 3)
    assert page(client, revision=2) == page(client, until=last["at"]) == ([1, 2], 3)
    assert page(client, audit=True) == page(client, since=last["at"]) == ([3], 3)
    assert page(client, pending=True, order="desc") == ([3, 2], 1)
    assert page(client, pending=False, since=first["at"], until="9999-12-31T23:59:59-05:00") == (
        [1],
        3,
    )
    for name, value in [("ref", "\0"), ("since", "2026-03-02T09:00"), ("decision", "scrap")]:
        assert_problem(client.get("/decisions", params={name: value}), 422, "invalid_request", name)


def test_a_filtered_poll_waits_for_what_it_asked_for(client):
    feed = client.app_state["line"].log._decisions
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(page, client, after=0, ref="mine", wait=60)
        wait_until(lambda: waiting_polls(client))
        client.post("/predict", json=ROW)
        wait_until(lambda: list(feed._waiting.values()) == [1])
        client.post("/predict", json={**ROW, "ref": "mine"})
        assert poll.result() == ([2], 2)


def test_polls_past_the_limit_are_turned_away(connect):
    client = connect(max_waiting_polls=1)
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(page, client, after=0, wait=60)
        wait_until(lambda: waiting_polls(client))
        assert_problem(client.get("/decisions?wait=60"), 503, "overloaded")
        client.post("/predict", json=ROW)
        assert poll.result() == ([1], 1)


def test_after_every_decision_is_pruned_ids_go_on_rising(client, database):
    client.post("/predict/batch", json={"items": [ROW] * 3})
    prune_through(database, 3)
    assert page(client) == page(client, after=3) == ([], 3)
    assert client.post("/predict", json=ROW).json()["id"] == 4
    assert (page(client), page(client, order="desc")) == (([4], 4), ([4], 4))
    for path in ("/decisions?after=0", "/decisions?after=2", "/decisions/export?after=2"):
        assert assert_problem(client.get(path), 410, "cursor_pruned")["oldest"] == 4
    assert "pruned" in assert_problem(client.get("/decisions/3"), 404, "not_found")["detail"]
