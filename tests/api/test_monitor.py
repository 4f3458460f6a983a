from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import sqlalchemy as sa

from demur.deciding.decisions import Decisions
from demur.ledger.engine.database import Database
from demur.ledger.log.counts import store_counts
from demur.ledger.log.pruning import prune_through
from demur.ledger.times import milliseconds_now
from tests.api.contract import assert_problem, checked
from tests.inspection import audit_all, error_of, inspect, is_wrong, parts, report, send
from tests.lines import limits, successor, switch_model


def look(client):
    return checked(client, client.get("/monitor"))


def error(client):
    return client.get("/monitor").json()["constraints"][0]


def test_too_little_evidence_is_unknown_and_enough_is_ok(client):
    constraints = [{"rate": "error", "max": 0.1}, {"rate": "error", "class": "w2", "max": 0.25}]
    audit_all(client, constraints=constraints)
    assert look(client)["status"] == "unknown"
    table = parts(200, seed=1)
    decisions = inspect(client, table[table["label"] == "w1"][:20])
    overall, unseen = look(client)["constraints"]
    assert (overall["status"], overall["rows"]) == ("unknown", 20)
    assert (unseen["observed"], unseen["interval"], unseen["rows"]) == (None, [0, 1], 0)
    decisions += inspect(client, parts(1500, seed=2))
    seen = look(client)
    assert (seen["status"], seen["alarms"]) == ("ok", [])
    assert seen["constraints"][0]["observed"] == pytest.approx(error_of(decisions))


def test_good_parts_that_were_not_drawn_do_not_flatter_the_error(client):
    audit_all(client, audit=0.3)
    decisions = send(client, parts(600, seed=1))
    audits = report(client, [each for each in decisions if each["audit"]])
    before = error(client)
    report(client, [each for each in decisions if not each["audit"] and not is_wrong(each)])
    assert error(client) | {"found": None} == before
    assert (before["rows"], before["observed"]) == (len(audits), pytest.approx(error_of(audits)))


def test_an_unanswered_audit_holds_up_the_rest_and_then_widens_the_interval(client, connect):
    audit_all(client)
    decisions = send(client, parts(600, seed=1, mislabelled=0.3))
    report(client, [each for each in decisions if not is_wrong(each)])
    first = next(each["id"] for each in decisions if is_wrong(each))
    assert (look(client)["audits"]["awaited"], error(client)["rows"]) == (first, first - 1)
    late = look(connect(audit_hours=0))
    assert late["audits"]["overdue"] == sum(map(is_wrong, decisions))
    [seen] = late["constraints"]
    assert (seen["observed"], seen["status"]) == (0, "unknown")
    assert seen["interval"][1] > error_of(decisions)


def test_an_alarm_is_stored_once_and_stays_until_acknowledged(client, connect):
    audit_all(client)
    workers = [client, connect(), connect()]
    inspect(client, parts(400, seed=1, mislabelled=0.3))
    with ThreadPoolExecutor() as pool:
        assert {seen["status"] for seen in pool.map(look, workers)} == {"alarm"}
    [alarm] = checked(client, client.get("/alarms"))["alarms"]
    assert (alarm["kind"], alarm["name"], alarm["revision"]) == ("constraint", "error", 2)
    metrics = workers[1].get("/metrics").text
    assert 'demur_alarm{kind="constraint",name="error"} 1' in metrics
    assert 'demur_monitor_rows{kind="constraint",name="error"} 400' in metrics
    audit_all(client, 0.11)
    assert (look(client)["alarms"], client.get("/constraints").json()["revision"]) == ([alarm], 3)

    closed = checked(client, client.post("/alarms/1/acknowledge"), path="/alarms/{id}/acknowledge")
    assert closed["acknowledged_at"] and client.post("/alarms/1/acknowledge").json() == closed
    assert_problem(client.post("/alarms/2/acknowledge"), 404, "not_found")
    assert [look(worker)["status"] for worker in workers] == ["unknown"] * 3
    assert "demur_alarms_open 0" in client.get("/metrics").text
    inspect(client, parts(400, seed=2, mislabelled=0.3))
    assert [each["id"] for each in client.get("/alarms?open=true").json()["alarms"]] == [2]


def test_after_an_alarm_only_new_audits_make_the_line_ok_again(client):
    audit_all(client)
    inspect(client, parts(5000, seed=1))
    inspect(client, parts(120, seed=2, mislabelled=0.6))
    assert look(client)["status"] == "alarm"
    client.post("/alarms/1/acknowledge")
    seen = look(client)
    assert seen["constraints"][0]["observed"] < 0.1 and seen["status"] == "unknown"
    inspect(client, parts(2000, seed=3))
    assert look(client)["status"] == "ok"


def test_an_alarm_comes_though_nobody_reads_the_monitor(client):
    audit_all(client)
    inspect(client, parts(400, seed=1, mislabelled=0.3))
    assert client.get("/alarms?wait=60").json()["alarms"][0]["name"] == "error"


@pytest.mark.parametrize(
    "change",
    [
        {"priors": [0.6, 0.2, 0.2], "error": 0.12},
        {"posterior": "mixture"},
        {"criterion": "logit_mean"},
    ],
)
def test_a_new_rule_is_replayed_on_earlier_rows(client, change):
    audit_all(client, 0.3, priors=[0.2, 0.3, 0.5])
    table = parts(300, seed=1)
    inspect(client, table)
    assert error(client)["rows"] == 300
    audit_all(client, **change)
    replayed = look(client)
    decisions = send(client, table)
    assert replayed["constraints"][0]["observed"] == pytest.approx(error_of(decisions))
    review = np.mean([each["decision"] != "label" for each in decisions])
    assert replayed["signals"][0]["observed"] == pytest.approx(review)


def test_a_warm_worker_agrees_with_a_new_one(client, connect, database_url, model, monkeypatch):
    monkeypatch.setattr("demur.service.monitor.windows.AUDIT_ROWS", 150)
    monkeypatch.setattr("demur.service.monitor.windows.DECISION_ROWS", 120)
    audit_all(client)
    decisions = []
    for seed in range(4):
        decisions += inspect(client, parts(70, seed))
        look(client)
    decisions[-1]["truth"] = "w2" if decisions[-1]["label"] == "w1" else "w1"
    report(client, decisions[-1:])
    assert look(client) == look(connect())
    assert error(client)["observed"] == pytest.approx(error_of(decisions[-150:]))
    with closing(Database(database_url)) as database:
        prune_through(database, 200)
    assert look(client) == look(connect())
    assert error(client)["rows"] == 80
    switch_model(database_url, successor(model))
    audit_all(client)
    assert error(client)["rows"] == 0


@pytest.mark.parametrize(
    ("chances", "limit", "is_broken"), [((0.9, 0.1), 0.3, False), ((0.1, 0.9), 0.12, True)]
)
def test_audits_that_are_aimed_at_some_parts_neither_raise_nor_hide_an_alarm(
    client, monkeypatch, chances, limit, is_broken
):
    """Most parts that get the label w1 are wrong, and their chance of an audit is the first."""
    for_line, random = Decisions.for_line, np.random.default_rng(0)

    def aimed(self, revision, step, warnings, *_):
        chance = np.where(self.answers.members[:, 0], *chances)
        return for_line(self, revision, step, warnings, random.random(len(self)) < chance, chance)

    monkeypatch.setattr(Decisions, "for_line", aimed)
    audit_all(client, limit, audit=0.1)
    made = [
        each | {"truth": "w2" if "w1" in each["classes"] and place % 5 < 3 else said}
        for place, each in enumerate(send(client, parts(3000, seed=1)))
        for said in (each["classes"] or ["w1"])[:1]
    ]
    audits = report(client, [each for each in made if each["audit"]])
    assert (error_of(made) > limit) == (error_of(audits) < limit) == is_broken
    seen = error(client)
    assert seen["interval"][0] < error_of(made) < seen["interval"][1]
    assert seen["observed"] == pytest.approx(error_of(made), abs=0.06)  # Three standard errors.
    [stated] = client.get("/constraints").json()["result"]["constraints"]
    assert (seen["status"] == "alarm") == stated["contradicted"] == is_broken


def test_the_parts_that_an_alarm_holds_count_in_full_though_the_policy_audits_none(client):
    constraints = [{"rate": "error", "max": 0.1}, {"rate": "review", "max": 0.25}]
    audit_all(client, constraints=constraints, audit=0, on_alarm="hold")
    send(client, parts(100, seed=1, shift=9))
    assert look(client)["holding"] and error(client)["interval"] == [0, 1]
    held = inspect(client, parts(200, seed=2, mislabelled=0.5))
    seen = error(client)
    assert (seen["status"], seen["observed"]) == ("alarm", pytest.approx(error_of(held)))
    assert seen["interval"][0] > 0.25 and seen["interval"][1] < 0.7


def test_a_policy_whose_options_have_no_reject_is_monitored(client):
    audit_all(client, 0.3, options=[["w1"], ["w2"], ["w3"]], audit=0.5)
    decisions = inspect(client, parts(100, seed=1))
    assert error(client)["found"] == sum(map(is_wrong, decisions))


def test_drift_shows_with_no_outcome(client):
    review = {"rate": "review", "max": 0.25}
    audit_all(client, constraints=[{"rate": "error", "max": 0.1}, review], audit=0)
    table = parts(1500, seed=1)
    table = table[(table["label"] == "w1") | (table.index % 3 == 0)]
    send(client, table)
    seen = look(client)
    assert seen["alarms"] == []
    mix = table["label"].value_counts(normalize=True).to_dict()
    assert seen["class_mix"]["priors"] == pytest.approx(mix, abs=0.05)
    preview = limits(0.2, priors=seen["class_mix"]["priors"])
    assert client.post("/constraints/preview", json=preview).status_code == 200

    send(client, parts(500, seed=2, shift=9))
    seen = look(client)
    assert {"review", "novelty"} <= {alarm["name"] for alarm in seen["alarms"]}
    assert [each["status"] for each in seen["constraints"]] == ["unknown", "alarm"]
    assert seen["features"][0]["name"] == "x1" and seen["features"][0]["shift"] > 2


def test_a_refused_schedule_is_an_alarm(client, database_url, mixed_model):
    policy = {"constraints": [{"rate": "error", "class": "w1", "max": 0.3}]}
    due = {"at": "2999-01-01T00:00:00Z", "policy": policy}
    client.post("/schedule", json=due).raise_for_status()
    switch_model(database_url, mixed_model)
    client.app_state["line"].scheduler.apply_due(datetime(3000, 1, 1, tzinfo=UTC))
    [alarm] = look(client)["alarms"]
    assert (alarm["kind"], alarm["name"]) == ("schedule", "1") and "'w1'" in alarm["detail"]


def test_counts_match_the_log_whether_stored_or_not(client, database_url, monkeypatch):
    audit_all(client, 0.05, audit=0.2)
    decisions = []
    for ago in (500, 490, 130, 125, 0):
        moment = milliseconds_now() - 1000 * ago
        monkeypatch.setattr("demur.ledger.log.decisions.milliseconds_now", lambda at=moment: at)
        decisions += send(client, parts(40, seed=ago))
    for _ in range(2):
        counts = checked(client, client.get("/monitor/counts?seconds=900&points=15"))
        assert (counts["step"], len(counts["periods"])) == (60, 15)
        for period in counts["periods"]:
            start = datetime.fromisoformat(period["at"])
            ages = [datetime.fromisoformat(each["at"]) - start for each in decisions]
            inside = [
                d
                for d, age in zip(decisions, ages, strict=True)
                if age // timedelta(minutes=1) == 0
            ]
            assert period["audit"] == sum(each["audit"] for each in inside)
            for kind in ("label", "subset", "reject"):
                assert period[kind] == sum(each["decision"] == kind for each in inside)
        assert sum(period["label"] for period in counts["periods"]) > 100
        with closing(Database(database_url)) as database:
            store_counts(database)
            with database.read() as connection:
                assert connection.scalar(sa.text("SELECT max(last_decision) FROM tallies")) == 160


def test_in_a_hold_every_part_of_a_context_counts_in_full(client):
    audit_all(client, 0.2, on_alarm="hold")
    inspect(client, parts(60, seed=1, mislabelled=0.9))
    assert look(client)["holding"]
    audit_all(client, 0.2, audit=0.01)
    table = parts(600, seed=2)
    rows = table.drop(columns="label").to_dict("records")
    items = [{"features": row, "context": {"press": "AB"[at % 2]}} for at, row in enumerate(rows)]
    made = client.post("/predict/batch", json={"items": items}).json()["decisions"]
    report(client, [each | {"truth": y} for each, y in zip(made, table["label"], strict=True)])
    [limit] = client.get("/monitor?context.press=A").json()["constraints"]
    assert (limit["rows"], limit["status"]) == (300, "ok")


def test_a_part_that_is_sent_again_and_again_moves_no_feature(client):
    audit_all(client, 0.2, audit=0)
    send(client, parts(200, seed=1))
    again = {"features": {"x1": 1000, "x2": 0}, "ref": "p1"}
    made = client.post("/predict/batch", json={"items": [again] * 200}).json()["decisions"]
    assert all(each["hold"] for each in made)
    assert abs(look(client)["features"][0]["shift"]) < 0.3
