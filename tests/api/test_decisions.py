import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.contract import assert_problem, checked
from tests.lines import ROW
from tests.servers import wait_until


def page(client, **params):
    body = client.get("/decisions", params=params).raise_for_status().json()
    return [decision["id"] for decision in body["decisions"]], body["next"]


def waiting_polls(client):
    return len(client.app_state["line"].feed._waiting)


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
