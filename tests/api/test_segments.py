"""Limits for each press, from the fit to the statement."""

import pandas as pd
import pytest

import demur
from demur.in_process import Model
from demur.model.bundle.storage import save_bundle
from demur.service.log.replay import Replayer
from demur.service.models.shadows import place_shadow
from demur.tables.reading.reader import read_table
from demur.training.options import FitOptions
from demur.training.preparation import prepare_rows
from tests.api.contract import assert_problem, checked
from tests.inspection import error_of, inspect, report, send
from tests.lines import successor
from tests.plant import plant_parts

EACH = {"rate": "error", "max": 0.05, "per": "press"}
NAMES = [f"error[press={press}]" for press in "ABC"]
CLEAR = {"x1": 2.5, "x2": 0}


@pytest.fixture(scope="module")
def plant(shared_fit):
    return shared_fit(plant_parts(4000, 0), segments=("press",), keep_rows=True)


@pytest.fixture(scope="module")
def bundle_dir(plant, tmp_path_factory):
    path = tmp_path_factory.mktemp("plant") / "model"
    save_bundle(plant, path)
    return path


def put(client, *constraints, **more):
    return checked(client, client.put("/constraints", json={"constraints": constraints, **more}))


def of(decisions, press):
    return [each for each in decisions if each["context"] == {"press": press}]


def held(decisions):
    return sum(each["decision"] != "label" for each in decisions) / len(decisions)


def by_name(entries):
    return {each["name"]: each for each in entries}


def test_the_hard_press_pays_alone_and_every_decision_replays(client, database):
    result = put(client, EACH)["result"]
    assert [(each["name"], each["guarantee"]) for each in result["constraints"]] == [
        (name, "certified") for name in NAMES
    ]
    decisions = send(client, plant_parts(1500, 1))
    assert held(of(decisions, "A")) < 0.1 < 0.3 < held(of(decisions, "C"))
    assert all(error_of(of(decisions, press)) < 0.06 for press in "ABC")
    assert not any(Replayer(database).replay(number).differences for number in range(1, 30))
    assert client.get("/model/report").status_code == 200
    assert checked(client, client.post("/constraints/map", json={"constraints": [EACH]}))[
        "context"
    ] == {"press": "A"}


def test_a_press_is_read_from_either_place_and_an_unknown_one_is_held(client):
    put(client, EACH)

    def predict(features=None, **context):
        return client.post(
            "/predict", json={"features": CLEAR | (features or {}), "context": context}
        )

    for response in (predict(press="A"), predict({"press": "A"}), predict(Press="a")):
        assert response.json()["label"] == "crack"
    assert len(client.get("/decisions?context.press=A").json()["decisions"]) == 3
    for response, fault in ((predict(press="D"), "'D'"), (predict(), "names no press")):
        assert response.json()["rejected"] and fault in response.json()["warnings"][0]
    assert_problem(predict({"press": "A"}, press="B"), 422, "invalid_request", "context.press")
    put(client, EACH | {"per": None, "where": {"press": "C"}})
    assert predict(press="D").json()["rejected"] and not predict(press="A").json()["rejected"]


def test_a_press_with_too_few_rows_is_named(client):
    refused = client.put("/constraints", json={"constraints": [EACH | {"max": 0.002}]})
    assert "press=" in assert_problem(refused, 409, "insufficient_data")["detail"]
    unknown = client.put("/constraints", json={"constraints": [EACH | {"per": "shift"}]})
    assert_problem(unknown, 422, "invalid_request", "constraints.0.per")


def test_only_the_press_that_goes_wrong_screens(client):
    put(client, EACH, guarantee="running", audit=0.5)
    for seed in range(12):
        inspect(client, plant_parts(160, seed, "ABCD", flipped="B"))
        accounts = by_name(checked(client, client.get("/budget?wait=30"))["limits"])
        if accounts[NAMES[1]]["state"] == "screening":
            break
    assert list(accounts) == [*NAMES, "error[unknown press]"]
    assert sum(each["parts"] for each in accounts.values()) == (seed + 1) * 160
    assert accounts[NAMES[1]]["state"] == "screening" != accounts[NAMES[0]]["state"]
    decisions = inspect(client, plant_parts(160, 12, "ABCD", flipped="B"))
    assert held(of(decisions, "B")) == 1 and max(held(of(decisions, p)) for p in "AD") < 0.3


def test_the_monitor_and_the_statement_judge_each_press(client):
    put(client, EACH, audit=1.0)
    decisions = inspect(client, plant_parts(900, 2, flipped="B"))
    monitored = by_name(checked(client, client.get("/monitor"))["constraints"])
    assert [monitored[name]["status"] == "alarm" for name in NAMES] == [False, True, False]
    limits = by_name(checked(client, client.get("/statement"))["limits"])
    assert [limits[name]["parts"] for name in NAMES] == [len(of(decisions, p)) for p in "ABC"]
    assert [limits[name]["verdict"] for name in NAMES[:2]] == ["kept", "broken"]

    alone = checked(client, client.get("/statement?context.press=B"))
    assert alone["decisions"] == len(of(decisions, "B"))
    assert alone["limits"] == [limits[NAMES[1]]]
    assert "press is B" in client.get("/statement?context.press=B&format=html").text


def test_a_shadow_and_a_recalibration_keep_the_presses_apart(client, database, plant):
    put(client, EACH | {"max": 0.1}, audit=1.0)
    decisions = send(client, plant_parts(900, 3))
    place_shadow(database, successor(plant))
    decisions = report(client, decisions + send(client, plant_parts(600, 4)))
    compared = by_name(checked(client, client.get("/shadow"))["limits"])
    assert compared[NAMES[2]]["shadow"]["value"] == pytest.approx(
        error_of(of(decisions[900:], "C"))
    )

    made = checked(client, client.post("/recalibrate"))
    rows = [each["rows"] for each in made["result"]["constraints"]]
    assert sum(rows) == made["recalibration"]["rows"]["certify"] and min(rows) > 150

    export = read_table(client.get("/decisions/export").content)
    refitted, _ = prepare_rows(export, "outcome", FitOptions(segments=("press",)))
    assert refitted.schema.segments == plant.schema.segments


def test_a_rule_in_process_reads_the_press_from_a_table(plant):
    rule, table = Model(plant).solve({"constraints": [EACH]}), plant_parts(300, 5, "ACD")
    answers = rule.decide(table)
    assert answers["rejected"][table["press"] == "D"].all()
    assert answers["rejected"][table["press"] == "A"].mean() < 0.15
    renamed = rule.decide(table.rename(columns={"press": "context.press"}))
    assert renamed["decision"].equals(answers["decision"])
    assert rule.decide_one(CLEAR, {"press": "A"})["label"] == "crack"


def test_scores_have_segments_too():
    table = plant_parts(3000, 6)
    crack = 1 / (1 + 2.72 ** (-3 * table["x1"]))
    scores = pd.DataFrame({"crack": crack, "ok": 1 - crack}).join(table[["press", "label"]])
    rule = demur.fit(scores, "label", scores=True, segments="press").solve({"constraints": [EACH]})
    doubtful = {"crack": 0.9, "ok": 0.1}
    assert [rule.decide_one(doubtful, {"press": p})["rejected"] for p in "AC"] == [False, True]
