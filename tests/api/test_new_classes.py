"""An inspector finds a class that the model lacks: its record, its alarm, and all that reads it."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from demur.ledger.engine.database import Database
from demur.ledger.log.pruning import prune_through
from demur.service.log.replay import Replayer
from demur.tables.reading.reader import read_table
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows
from tests.api.contract import assert_problem, checked
from tests.inspection import audit_all, inspect, parts, report, send
from tests.lines import limits, switch_model
from tests.tables.generated import scored_parts

BURN = "burn mark"
ESCAPES = {"name": "escapes", "rate": "confusion", "class": "w1", "as": "w2", "max": 0.1}


def post(client, *outcomes, **options):
    return client.post("/outcomes", json={"outcomes": outcomes}, **options)


def new(number, name=BURN, **more):
    return {"id": number, "class": name, "new_class": True, **more}


def burn(client, decisions):
    checked(client, post(client, *(new(each["id"]) for each in decisions)))
    return decisions


def counts(client):
    listed = checked(client, client.get("/outcomes/new-classes"))["new_classes"]
    return {each["class"]: each["parts"] for each in listed}


def alarms(client, **query):
    found = checked(client, client.get("/alarms", params=query))["alarms"]
    return [each for each in found if each["kind"] == "new_class"]


@pytest.fixture
def decided(client):
    return send(client, parts(12, seed=0))


def test_it_takes_the_flag_and_one_spelling(client, decided):
    def refusal(outcome):
        response = post(client, {"id": 3, "class": "w1"}, outcome)
        return assert_problem(response, 422, "invalid_request", "outcomes.1.class")["detail"]

    assert "the model has no class 'burn mark'" in refusal({"id": 1, "class": BURN})
    first, known = checked(client, post(client, new(1, f" {BURN}"), new(2, "w2")))["outcomes"]
    assert (first["class"], first["new_class"], known["new_class"]) == (BURN, True, False)
    assert "its class 'w2'" in refusal(new(4, "W2"))
    for slip in ("Burn Mark", "burnmark", "brun mark"):
        assert f"{BURN!r}, which is recorded" in refusal(new(4, slip))
    for name in ("", "n/a", "x" * 101, "two\nlines"):
        assert "cannot name a new class" in refusal(new(4, name))
    assert post(client, new(4, "flash"), new(5, "Flash")).status_code == 422
    assert counts(client) == {BURN: 1} and len(client.get("/outcomes").json()["outcomes"]) == 2


def test_a_note_is_kept_until_it_is_corrected(client, decided):
    def stored(**outcome):
        return checked(client, post(client, {"id": 1, "class": "w1", **outcome}))["outcomes"][0]

    first = stored(note="faint")
    assert first["note"] == "faint"
    assert stored() == stored(note=" ") == stored(note="faint") == first
    second = stored(note="deep")
    assert client.get("/decisions/1").json()["outcome"] == second | {"earlier": [first]}
    assert post(client, {"id": 1, "class": "w1", "note": "x" * 2001}).status_code == 422


def test_one_alarm_follows_the_count(client, decided, database_url):
    burn(client, decided[:1])
    burn(client, decided[:3])
    post(client, new(1, note="a note is no second part"))
    [alarm] = alarms(client)
    assert alarm["name"] == BURN and "3 parts of a new class, 'burn mark'" in alarm["detail"]
    assert checked(client, client.get("/monitor"))["status"] == "alarm"
    assert 'demur_new_class_parts{class="burn mark"} 3.0' in client.get("/metrics").text
    client.post(f"/alarms/{alarm['id']}/acknowledge")
    burn(client, decided[:9])
    assert alarms(client, open=True) == []
    with closing(Database(database_url)) as database:
        prune_through(database, 5)
    burn(client, decided[9:])
    [again] = alarms(client, open=True)
    assert "12 parts" in again["detail"]


def test_a_misspelt_new_class_can_be_corrected_away(client, decided):
    post(client, new(1, "brun mark"), new(2, "brun mark"))
    assert post(client, new(1)).status_code == 422
    burn(client, decided[:2])
    assert counts(client) == {BURN: 2}
    assert [each["name"] for each in alarms(client, open=True)] == [BURN]
    report(client, decided)
    assert counts(client) == {} and alarms(client, open=True) == []


def test_two_inspectors_at_once_make_one_class(client, connect, decided):
    with ThreadPoolExecutor() as pool:
        sent = pool.map(post, [client, connect()], [new(1), new(2, "Burn mark")])
        assert sorted(each.status_code for each in sent) == [200, 422]
    assert len(counts(client)) == len(alarms(client)) == 1


def test_a_column_of_serials_does_not_become_classes(client):
    decided = send(client, parts(101, seed=0))
    response = post(client, *(new(each["id"], f"P-{each['id']}") for each in decided))
    assert_problem(response, 422, "invalid_request", "outcomes.100.class")
    assert alarms(client) == []


def test_from_a_sheet_to_the_export_and_a_new_fit(client, database):
    audit_all(client)
    decided = inspect(client, parts(150, seed=0))
    sheet = 'ID,Class,New_Class,Note\n1,=burn,TRUE,"=1+1, and\nmore"\n2,w1,,ok\n3,=burn,yes,\n'
    headers = {"Content-Type": "text/csv"}
    checked(client, client.post("/outcomes", content=sheet, headers=headers))
    wrong = client.post("/outcomes", content=sheet.replace("yes", "maybe"), headers=headers)
    assert "new_class" in assert_problem(wrong, 422, "invalid_request")["detail"]
    export = client.get("/decisions/export")
    columns = "outcome", "outcome.note", "outcome.new_class"
    cells = [[row[name] for name in columns] for row in csv.DictReader(io.StringIO(export.text))]
    assert cells[:2] == [["'=burn", "'=1+1, and\nmore", "true"], ["w1", "ok", "false"]]
    rows, _ = prepare_rows(read_table(export.content, target="outcome"), "outcome")
    assert rows.schema.names == ("x1", "x2") and rows.classes == ("=burn", "w1", "w2", "w3")
    assert not Replayer(database).replay(decided[0]["id"]).differences


def test_the_monitor_counts_it_as_an_escape_only_where_it_shipped(client):
    policy = {"constraints": [{"rate": "error", "max": 0.1}, ESCAPES], "guarantee": "estimated"}
    client.put("/constraints", json=policy | {"audit": 1}).raise_for_status()
    early = inspect(client, parts(40, seed=0))
    client.get("/monitor")  # The corrections must reach the audits that it holds.
    burnt = burn(client, early + send(client, parts(80, seed=1)))
    error, escapes = checked(client, client.get("/monitor"))["constraints"]
    assert error["observed"] == pytest.approx(sum(not each["rejected"] for each in burnt) / 120)
    assert escapes["rows"] == sum(each["label"] == "w2" for each in burnt) < 100
    assert (escapes["observed"], escapes["status"], error["status"]) == (1, "alarm", "alarm")
    preview = client.post("/constraints/preview", json=policy).json()
    assert [each["contradicted"] for each in preview["result"]["constraints"]] == [True, True]


def test_a_running_limit_charges_it_and_refunds_a_correction(client):
    def account():
        return checked(client, client.get("/budget?wait=30"))["limits"][0]

    policy = {"constraints": [ESCAPES], "guarantee": "running", "audit": 1}
    client.put("/constraints", json=policy).raise_for_status()
    decided = burn(client, send(client, parts(200, seed=1)))
    shipped = sum(each["label"] == "w2" for each in decided)
    assert account()["balance"] == pytest.approx(-0.9 * shipped)
    assert account()["state"] == "screening"
    screened = burn(client, send(client, parts(100, seed=2)))
    assert "w2" not in {each["label"] for each in screened}
    assert account()["balance"] == pytest.approx(-0.9 * shipped)
    report(client, decided + screened)
    assert account()["state"] != "screening"


def test_a_learned_class_needs_no_flag_on_an_earlier_part(client, decided, database_url):
    table = scored_parts(300, classes=("w1", BURN))[0]
    switch_model(database_url, fit_model(table, "label", FitOptions(scores=True)))
    stored = checked(client, post(client, {"id": 1, "class": "Burn mark"}, new(2)))["outcomes"]
    assert [(each["class"], each["new_class"]) for each in stored] == [(BURN, True)] * 2
    listed = client.get("/outcomes/new-classes").json()["new_classes"]
    assert listed == [{"class": BURN, "parts": 2, "learned": True}] and alarms(client) == []
    assert post(client, {"id": 3, "class": "w3"}).json()["outcomes"][0]["new_class"] is False


def test_a_recalibration_does_not_certify_without_them(client):
    audit_all(client)
    burn(client, send(client, parts(20, seed=0)))
    inspect(client, parts(40, seed=1))
    detail = assert_problem(client.post("/recalibrate"), 422, "invalid_request", "since")["detail"]
    assert "('burn mark'): 20." in detail and "after decision 20" in detail
    running = client.post("/recalibrate", json={"policy": limits(0.1, guarantee="running")})
    problem = assert_problem(running, 409, "insufficient_data")
    assert problem["audits_have"] == 40 and "They were left out" in problem["detail"]
