"""Several inspectors at one queue."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.service.reviews.queue import QueueWatch
from tests.api.contract import assert_problem, checked, client_of
from tests.inspection import audit_all, parts, report, send
from tests.lines import limits
from tests.servers import wait_until


def claim(client, by, limit=1, **more):
    sent = {"by": by, "limit": limit, **more}
    return checked(client, client.post("/reviews/claim", json=sent))["decisions"]


def ids(decisions):
    return [each["id"] for each in decisions]


def record(client, decision, truth, by, **more):
    outcome = {"id": decision, "class": truth, "by": by, **more}
    return client.post("/outcomes", json={"outcomes": [outcome]})


def test_each_held_part_goes_to_one_inspector_and_audits_go_first(connect):
    workers = connect(), connect()
    audit_all(workers[0], 0.05, audit=0.2)
    held = [each for each in send(workers[0], parts(120, seed=0)) if each["hold"]]
    audits = [each for each in held if each["audit"]]
    first = claim(workers[0], "day", len(audits))
    assert ids(first) == ids(audits) == ids(claim(workers[1], "day", len(audits)))
    assert all(each["blind"] and not {"probabilities", "label"} & set(each) for each in first)
    assert "probabilities" in claim(workers[1], "night")[0]
    queue = checked(workers[0], workers[0].get("/reviews"))
    assert (queue["waiting"], queue["audits"]) == (len(held), len(audits))
    assert len(queue["claims"]) == len(audits) + 1 and queue["oldest_at"] == held[0]["at"]

    def work(client, name):
        done = []
        while mine := claim(client, name, 3):
            for each in mine:
                checked(client, record(client, each["id"], "w1", name, if_outcome=None))
            done += ids(mine)
        return done

    with ThreadPoolExecutor() as threads:
        day, night = threads.map(work, workers, ("day", "night"))
    assert sorted(day + night) == ids(held)


def test_a_claim_lapses_is_skipped_or_given_back_and_blocks_no_outcome(connect):
    client, hasty = connect(), connect(claim_seconds=0.05)
    audit_all(client)
    send(client, parts(3, seed=0))
    assert ids(claim(hasty, "gone")) == [1]
    wait_until(lambda: ids(claim(client, "day", id=1)) == [1])
    assert ids(claim(client, "day", skip=[1])) == [2]
    assert ids(claim(client, "night", 5)) == [1, 3]
    assert claim(client, "night", 0) == [] and ids(claim(client, "day", id=3)) == [3]
    assert record(client, 3, "w1", "gauge").is_success and ids(claim(client, "day")) == [1]
    assert_problem(client.post("/reviews/claim", json={}), 422, "invalid_request", "by")


def test_nobody_overwrites_what_they_have_not_seen(client):
    send(client, parts(2, seed=0))
    [first] = record(client, 1, "w1", "day", if_outcome=None).json()["outcomes"]
    assert record(client, 1, "w1", "day", if_outcome=None).json()["outcomes"] == [first]
    both = [{"id": each, "class": "w2", "by": "night", "if_outcome": None} for each in (2, 1)]
    clash = client.post("/outcomes", json={"outcomes": both})
    assert assert_problem(clash, 412, "stale_outcome", "outcomes.1.if_outcome")["outcome"] == first
    assert client.get("/decisions/2").json()["outcome"] is None
    assert_problem(record(client, 2, "w2", "night", if_outcome=first["id"]), 412, "stale_outcome")
    table = {"content": "id,class,if_outcome\n1,w2,\n", "headers": {"content-type": "text/csv"}}
    assert_problem(client.post("/outcomes", **table), 412, "stale_outcome")
    assert record(client, 1, "w2", "night", if_outcome=first["id"]).is_success
    assert record(client, 1, "w3", "gauge").is_success


def test_a_second_inspector_is_blind_and_replaces_nothing(client):
    audit_all(client, recheck=1.0)
    api = client_of(client)
    truths = {each["id"]: each["truth"] for each in send(client, parts(30, seed=0))}
    api.record_outcomes(truths, by="day")
    assert api.claim("day") == [] and api.review_queue()["rechecks"] == 30
    assert_problem(record(client, 1, "w1", "day", recheck=True), 422, "invalid_request")

    again = api.claim("night", 30)
    assert all(each["blind"] and each["recheck"] and "outcome" not in each for each in again)
    other = {"w1": "w2", "w2": "w3", "w3": "w1"}
    seconds = {number: other[truth] if number <= 3 else truth for number, truth in truths.items()}
    api.record_outcomes(seconds, by="night", if_outcomes=dict.fromkeys(truths))
    assert client.get("/decisions/1").json()["outcome"]["class"] == truths[1]
    assert_problem(record(client, 1, "w1", "late", recheck=True), 412, "stale_outcome")

    study = checked(client, client.get("/reviews/agreement"))
    assert {each["by"]: each["agreed"] for each in study["inspectors"]} == {"day": 27, "night": 27}
    assert [each["decision"] for each in study["disagreements"]] == [3, 2, 1]
    assert api.claim("late") == []


@pytest.mark.parametrize("guarantee", ["certified", "running"])
def test_the_workload_counts_the_audits(client, guarantee):
    workload = {"rate": "workload", "max": 0.4}
    policy = {"constraints": [workload], "audit": 0.3, "costs": {"reject": 0.02}}
    made = checked(client, client.put("/constraints", json=policy | {"guarantee": guarantee}))
    assert made["result"]["constraints"][0]["observed"] == pytest.approx(made["result"]["workload"])
    assert 0.33 < sum(each["hold"] for each in send(client, parts(3000, seed=1))) / 3000 < 0.44
    assert checked(client, client.get("/statement"))["limits"][0]["name"] == "workload"
    refused = client.put("/constraints", json=policy | {"audit": 0.5, "guarantee": "estimated"})
    assert "audits alone take 50%" in assert_problem(refused, 409, "infeasible")["detail"]


def test_a_queue_that_keeps_growing_raises_an_alarm_until_it_is_worked_off(client, database):
    client.put("/constraints", json=limits(0.2, audit=1.0)).raise_for_status()
    watch, waiting = QueueWatch(database), send(client, parts(150, seed=0))

    def alarms():
        found = checked(client, client.get("/alarms?open=true"))["alarms"]
        return [each["facts"] for each in found if each["kind"] == "queue"]

    for minute in range(5):
        watch.check(60 * minute)
    assert alarms() == [], "It is long, but not growing."
    for minute in range(5, 10):
        waiting += send(client, parts(10, seed=minute))
        watch.check(60 * minute)
    assert alarms() == [{"waiting": 180, "before": 150}]
    report(client, waiting)
    watch.check(600)
    assert alarms() == []
