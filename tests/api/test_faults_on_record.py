"""Customers' returns, and parts that no limit covered, wherever a rate or a verdict is shown."""

import pytest

from demur.ledger.log.pruning import prune_through
from demur.ledger.log.search import Filter
from demur.reports.statement import render_statement
from demur.service.statement.document import write_statement
from tests.api.contract import checked
from tests.api.test_statement import ERROR, limit, put, statement
from tests.inspection import inspect, parts, report, send

NEXT = {"w1": "w2", "w2": "w3", "w3": "w1"}


def get(client, path):
    return checked(client, client.get(path))


def ship(client, rows, seed=1, **context):
    """The parts that nobody saw. Every held one is found to be as it was answered."""
    items = [
        {"features": row, "context": context}
        for row in parts(rows, seed).drop(columns="label").to_dict("records")
    ]
    made = client.post("/predict/batch", json={"items": items}).json()["decisions"]
    made = [each | {"truth": (each["classes"] or ["w1"])[0]} for each in made]
    report(client, [each for each in made if each["hold"]])
    return [each for each in made if not each["hold"]]


def give_back(client, shipped):
    report(client, [each | {"truth": NEXT[each["label"]]} for each in shipped])


@pytest.mark.parametrize("guarantee", ["estimated", "running"])
def test_returns_are_a_floor_and_open_an_alarm(client, connect, guarantee):
    put(client, ERROR | {"max": 0.1}, audit=0.05, guarantee=guarantee)
    shipped = ship(client, 1500)
    assert get(client, "/monitor")["alarms"] == []
    give_back(client, returned := shipped[:: len(shipped) // 250][:250])
    found = limit(client)
    assert (found["verdict"], found["faults"]["found"]) == ("broken", 250)
    assert min(found["faults"].values()) == 250 and min(found["rate"].values()) == 250 / 1500

    for account in get(client, "/budget?wait=30")["limits"]:
        assert (account["found"], account["faults"], account["rate"]) == (250, 250, 250 / 1500)
        assert account["excess_bound"] >= 100 and "within" not in account["status"]
    for worker in (client, connect()):
        seen = get(worker, "/monitor")
        [live], [alarm] = seen["constraints"], seen["alarms"]
        assert (seen["status"], live["status"], live["found"]) == ("alarm", "alarm", 250)
        assert min(live["observed"], *live["interval"]) == pytest.approx(250 / 1500)
        assert alarm["kind"] == "constraint" and "on record" in alarm["detail"]
    [stated] = get(client, "/constraints")["result"]["constraints"]
    assert stated["contradicted"] == (guarantee != "running")

    client.post(f"/alarms/{alarm['id']}/acknowledge").raise_for_status()
    assert get(client, "/monitor")["status"] == "unknown"
    report(client, returned)  # They were not faults after all.
    assert (
        limit(client)["faults"]["found"] == get(client, "/monitor")["constraints"][0]["found"] == 0
    )
    assert all(each["found"] == 0 for each in get(client, "/budget?wait=30")["limits"])

    give_back(client, ship(client, 300, seed=2, press="B"))
    statuses = [get(client, f"/monitor?context.press={each}")["status"] for each in "Ab"]
    assert statuses == ["unknown", "alarm"] and len(get(client, "/alarms")["alarms"]) == 2


def test_the_budget_is_not_called_normal_while_returns_hold_an_alarm_open(client):
    """One bad stretch breaks the limit, though the whole account is within it."""
    put(client, ERROR | {"max": 0.1}, audit=0.05, guarantee="running")
    give_back(client, ship(client, 1000)[:200])
    ship(client, 2000, seed=2)
    [alarm] = get(client, "/monitor")["alarms"]
    [account] = get(client, "/budget?wait=30")["limits"]
    assert account["rate"] < 0.1
    assert account["status"].startswith(f"Broken: alarm {alarm['id']} is open")


def test_a_running_limit_is_ok_only_on_evidence(client):
    def live():
        get(client, "/budget?wait=30")
        return get(client, "/monitor")["constraints"][0]

    put(client, ERROR | {"max": 0.1}, audit=1, guarantee="running")
    assert (live()["status"], live()["interval"]) == ("unknown", [0, 1])
    made = [
        each | {"truth": (each["classes"] or ["w1"])[0]} for each in send(client, parts(200, 1))
    ]
    report(client, made)
    assert (live()["status"], live()["interval"]) == ("ok", [0, 0])
    labels = [each for each in made if each["label"]]
    give_back(client, labels[:21])
    assert (live()["status"], live()["observed"]) == ("unknown", pytest.approx(0.105))

    put(client, {"rate": "label_error", "max": 0.1}, audit=0.02, guarantee="running")
    ship(client, 300)
    assert live()["status"] == "unknown" and 0.2 < live()["interval"][1] <= 1


def test_what_a_verdict_leaves_out_stands_beside_it(client, database):
    def verdicts():
        page = client.get("/statement?format=html").text
        return page.partition('id="verdicts"')[2].partition('id="evidence"')[0]

    put(client)
    inspect(client, parts(80, seed=1))
    assert limit(client)["reservations"] == [] and "reservations" not in verdicts()
    client.put("/constraints", json={"constraints": []}).raise_for_status()
    send(client, parts(200, seed=2))
    document = statement(client)
    [found] = document["limits"]
    assert (found["verdict"], found["uncovered"], document["uncovered"]) == ("kept", 200, 200)
    assert "kept, with reservations" in verdicts()
    assert all("200 of the 280 parts" in each for each in (found["reason"], verdicts()))

    put(client, ERROR | {"max": 0.9})
    inspect(client, parts(50, seed=3, mislabelled=0.5))
    prune_through(database, 10)
    found = limit(client)
    assert (found["verdict"], found["loosened"]) == ("kept", 50)
    assert all(each in verdicts() for each in ("was 90%, and not 20%", "up to 10 were pruned"))


def test_a_part_that_is_sent_again_counts_once(client):
    put(client, {"rate": "review", "max": 0.5}, audit=0)
    items = [{"features": [100 + each, 100 - each], "ref": "odd"} for each in range(150)]
    assert all(
        each["hold"]
        for each in client.post("/predict/batch", json={"items": items}).json()["decisions"]
    )
    seen = get(client, "/monitor")
    assert (seen["constraints"][0]["rows"], seen["alarms"]) == (1, [])
    assert statement(client)["decisions"] == 1


def test_the_fits_caveats_stand_beside_each_certificate(client, database, monkeypatch):
    manifest = {"card": {"caveats": ["<Lots?>"]}}
    monkeypatch.setattr("demur.service.statement.document.read_manifest", lambda *_: manifest)
    put(client, ERROR | {"guarantee": "certified"}, {"rate": "review", "max": 0.9})
    send(client, parts(10, seed=1))
    document = write_statement(database, Filter()).model_dump(mode="json")
    assert [each["caveats"] for each in document["limits"]] == [["<Lots?>"], []]
    assert "<li>&lt;Lots?&gt;</li>" in render_statement(document)


def test_a_gained_class_that_comes_back_counts_in_its_limit(client):
    escapes = {"rate": "confusion", "class": "w1", "as": "w2", "also": ["w3"], "max": 0.05}
    put(client, escapes, audit=0.05)
    returned = [each for each in ship(client, 600) if each["label"] == "w2"][:100]
    give_back(client, returned)
    [live] = get(client, "/monitor")["constraints"]
    assert (live["status"], live["found"], limit(client)["verdict"]) == ("alarm", 100, "broken")


def test_a_limit_on_workload_owns_up_to_the_parts_of_a_stuck_gauge(client):
    put(client, {"rate": "workload", "max": 0.9}, audit=0)
    [sure] = ship(client, 30)[:1]
    items = [{"features": client.get(f"/decisions/{sure['id']}").json()["features"]}] * 100
    made = client.post("/predict/batch", json={"items": items}).json()["decisions"]
    held = sum(each["reason"] == "stuck" for each in made)
    assert statement(client)["held_labels"] == held > 50
    assert f"also saw {held} labelled" in limit(client)["reservations"][0]
