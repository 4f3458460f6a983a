"""A statement's figures against the truth, and what it says when the evidence has gaps."""

import time
from datetime import datetime, timedelta

import numpy as np
import pytest

from demur.ledger.control.alarms import CLOSED_BY, acknowledge_alarm, add_alarm
from demur.ledger.control.revisions import Change, add_revision, read_active
from demur.ledger.head import lock_head
from demur.ledger.log.pruning import prune_through
from demur.ledger.log.search import Filter
from demur.service.statement import counting
from demur.service.statement.document import write_statement
from tests.api.contract import assert_problem, checked
from tests.inspection import audit_all, error_of, inspect, is_wrong, parts, report, send

ERROR = {"rate": "error", "max": 0.2}


def put(client, *constraints, audit=1.0, **more):
    policy = {"constraints": constraints or [ERROR], "guarantee": "estimated", "audit": audit}
    response = client.put("/constraints", json=policy | more)
    assert response.status_code == 200, response.text


def statement(client, **period):
    return checked(client, client.get("/statement", params=period))


def limit(client, **period):
    [only] = statement(client, **period)["limits"]
    return only


def later(client, table):
    """Inspected decisions whose time is after that of all before."""
    time.sleep(0.005)
    return inspect(client, table)


def test_every_kind_of_rate_is_exact_when_every_part_is_audited(client):
    by_class = [{"rate": "error", "class": "w1"}, {"rate": "error", "class": "w2", "weight": -2}]
    constraints = {
        "error": {"rate": "error", "max": 0.05},
        "escapes": {"rate": "confusion", "class": "w1", "as": "w2", "max": 0.9},
        "precision": {"rate": "label_error", "as": "w3", "max": 0.9},
        "review": {"rate": "review", "max": 0.9},
        "size": {"rate": "set_size", "max": 2.9},
        "gap": {"terms": by_class, "max": 0.9},
    }
    put(client, *(each | {"name": name} for name, each in constraints.items()))
    made = inspect(client, parts(300, seed=1, mislabelled=0.3))
    w1, w2 = ([each for each in made if each["truth"] == name] for name in ("w1", "w2"))
    truth = {
        "error": error_of(made),
        "escapes": np.mean([each["label"] == "w2" for each in w1]),
        "precision": error_of([each for each in made if each["label"] == "w3"]),
        "review": np.mean([each["label"] is None for each in made]),
        "size": np.mean([len(each["classes"]) or 3 for each in made]),
        "gap": error_of(w1) - 2 * error_of(w2),
    }
    document = statement(client)
    assert document["answers"]["subset"] == sum(len(each["classes"]) > 1 for each in made) > 0
    assert [each["name"] for each in document["limits"]] == list(constraints)
    for each in document["limits"]:
        assert list(each["rate"].values()) == pytest.approx([truth[each["name"]]] * 3)
        assert each["verdict"] == ("broken" if each["name"] == "error" else "kept")
    assert client.get("/statement?format=html").text.count('<article class="limit">') == 6


@pytest.mark.parametrize("guarantee", ["certified", "running"])
def test_a_sample_bounds_the_faults_and_other_outcomes_make_them_exact(client, guarantee):
    put(client, ERROR | {"max": 0.3}, audit=0.3, guarantee=guarantee, confidence=0.999999)
    made = send(client, parts(2000, seed=1))
    report(client, [each for each in made if each["audit"]])
    found, faults = limit(client), sum(map(is_wrong, made))
    assert found["faults"]["lower"] < faults < found["faults"]["bound"] < 600
    assert found["faults"]["found"] == sum(is_wrong(each) for each in made if each["audit"])
    assert (found["verdict"], found["allowed"]["lower"]) == ("kept", pytest.approx(600))
    report(client, [each for each in made if not each["audit"]])
    assert set(limit(client)["faults"].values()) == {faults}


def test_missing_audits_count_at_their_worst_and_a_correction_counts(client):
    put(client)
    made = send(client, parts(200, seed=1))
    answers = sum(not each["rejected"] for each in made)
    document = statement(client)
    assert (document["audits"], document["audits_missing"]) == (200, 200)
    [silent] = document["limits"]
    assert (silent["verdict"], silent["rate"]["estimate"]) == ("unproven", None)
    assert silent["faults"]["bound"] == answers and "No audits" in document["notices"][0]

    right = [each for each in made if each["label"] == each["truth"]]
    report(client, right)
    assert limit(client)["faults"]["bound"] == answers - len(right)
    report(client, [right[0] | {"truth": "w1" if right[0]["truth"] != "w1" else "w2"}])
    assert limit(client)["faults"]["found"] == 1
    assert statement(client)["audits_answered"] == len(right)


def test_a_class_that_the_model_lacks_is_an_answer_and_a_fault(client):
    put(client, ERROR, {"rate": "confusion", "class": "w1", "as": "w2", "max": 0.9})
    made = send(client, parts(60, seed=1))
    burnt = [{"id": each["id"], "class": "burn mark", "new_class": True} for each in made]
    client.post("/outcomes", json={"outcomes": burnt}).raise_for_status()
    document = statement(client)
    error, escapes = document["limits"]
    assert (document["audits_missing"], error["verdict"]) == (0, "broken")
    assert error["faults"]["lower"] == sum(not each["rejected"] for each in made)
    passed = sum(each["label"] == "w2" for each in made)
    assert escapes["faults"]["lower"] == escapes["counted"]["bound"] == passed > 0


def test_a_year_of_learned_models_and_of_screening_takes_one_row_each(client, database):
    put(client)
    inspect(client, parts(20, seed=1))
    with database.write() as connection:
        active = read_active(connection)
        learned = Change(None, "learn", active.model, active.policy)
        for day in range(365):
            add_revision(connection, lock_head(connection), learned, active.rule, active.result)
            alarm = add_alarm(connection, "budget", "error", day + 3, active.model, "It screens.")
            if day < 364:
                acknowledge_alarm(connection, lock_head(connection), alarm.id, CLOSED_BY)
    inspect(client, parts(17, seed=2))
    put(client, note="by hand")
    document, page = statement(client), client.get("/statement?format=html").text
    assert (len(document["revisions"]), len(document["alarms"])) == (368, 365)
    revisions, alarms = page.partition('id="revisions"')[2].split('id="alarms"')
    assert (revisions.count('scope="row"'), alarms.count('scope="row"')) == (4, 2)
    assert all(each in revisions for each in ("3 to 367", "365 models", "<td>17</td>", "by hand"))
    assert "364 alarms" in alarms and "still open" in alarms


def test_parts_with_no_chance_of_an_audit_count_at_their_worst(client):
    review = {"rate": "review", "max": 0.9}
    put(client, ERROR, review)
    seen = inspect(client, parts(100, seed=1))
    put(client, ERROR, review, audit=0)
    unseen = send(client, parts(100, seed=2))
    document = statement(client)
    worst = sum(map(is_wrong, seen)) + sum(not each["rejected"] for each in unseen)
    assert document["limits"][0]["faults"]["bound"] == worst
    assert [each["verdict"] for each in document["limits"]] == ["unproven", "kept"]
    assert document["never_drawn"] == 100 and "no audits" in document["notices"][0]


def test_a_name_has_one_entry_and_each_part_its_own_maximum(client, monkeypatch, database):
    put(client, ERROR | {"max": 0.1}, note="first")
    inspect(client, parts(100, seed=1))
    put(client, ERROR | {"max": 0.3}, {"rate": "review", "max": 0.9})
    second = later(client, parts(50, seed=2))
    document = statement(client)
    error, review = document["limits"]
    assert (error["max"], error["allowed"]["estimate"]) == (0.3, pytest.approx(25))
    assert [(each["max"], each["parts"]) for each in error["versions"]] == [(0.1, 100), (0.3, 50)]
    assert (review["uncovered"], error["uncovered"], error["loosened"]) == (100, 0, 50)
    listed = [(each["revision"], each["decisions"], each["note"]) for each in document["revisions"]]
    assert listed == [(1, 0, None), (2, 100, "first"), (3, 50, None)]

    before, after = (statement(client, **{end: second[0]["at"]}) for end in ("until", "since"))
    assert (before["last"]["id"], after["first"]["id"]) == (100, 101)
    assert [each["revision"] for each in after["revisions"]] == [3]
    assert after["limits"][0]["rate"]["estimate"] == pytest.approx(error_of(second))

    monkeypatch.setattr(counting, "_ROWS_AT_ONCE", 7)
    monkeypatch.setattr(counting, "_PARTS_TO_ENTER", 20)
    in_pieces = write_statement(database, Filter()).model_dump(mode="json")
    assert in_pieces["revisions"] == document["revisions"]
    assert in_pieces["limits"][0]["faults"] == error["faults"]


def test_a_statement_reads_only_its_period(client, database, monkeypatch):
    put(client)
    inspect(client, parts(20, seed=1))
    period, after = later(client, parts(10, seed=2)), later(client, parts(20, seed=3))
    with database.write() as connection:
        active = read_active(connection)
        learned = Change(None, "learn", active.model, active.policy)
        for _ in range(3):
            add_revision(connection, lock_head(connection), learned, active.rule, {})
    read, read_decisions = [], counting.read_decisions

    def recording(connection, ids, *extras, **options):
        read.extend(ids)
        return read_decisions(connection, ids, *extras, **options)

    monkeypatch.setattr(counting, "read_decisions", recording)
    ends = (datetime.fromisoformat(each[0]["at"]) for each in (period, after))
    found = write_statement(database, Filter(since=next(ends), until=next(ends)))
    assert read == list(range(21, 31))
    assert [(each.revision, each.decisions) for each in found.revisions] == [(2, 10)]


def test_a_hold_audits_every_part_and_its_alarm_is_listed(client):
    audit_all(client, on_alarm="hold")
    broken = inspect(client, parts(400, seed=1, mislabelled=0.3))
    assert client.get("/monitor").json()["holding"]
    put(client, audit=0)
    held = later(client, parts(50, seed=2))
    client.post("/alarms/1/acknowledge").raise_for_status()
    free = later(client, parts(30, seed=3))
    document = statement(client)
    assert (document["audits"], document["never_drawn"]) == (450, 30)
    assert document["held_labels"] == sum(each["decision"] == "label" for each in held) > 0
    assert document["limits"][0]["faults"]["found"] == sum(map(is_wrong, broken + held + free))
    assert statement(client, since=held[0]["at"])["alarms"][0]["id"] == 1
    assert 1 not in [each["id"] for each in statement(client, since=free[0]["at"])["alarms"]]


def test_a_pruned_period_is_never_called_kept(client, database):
    put(client)
    gone, kept = inspect(client, parts(50, seed=1)), later(client, parts(200, seed=2))
    prune_through(database, 50)
    cut = statement(client, since=gone[0]["at"])
    assert cut["pruned"] and "pruned" in cut["notices"][0] and cut["decisions"] == 200
    assert cut["limits"][0]["verdict"] == "unproven"
    assert statement(client)["pruned"] and limit(client)["verdict"] == "kept"

    between = (datetime.fromisoformat(kept[0]["at"]) - timedelta(milliseconds=1)).isoformat()
    assert not statement(client, since=between)["pruned"]
    assert limit(client, since=between)["verdict"] == "kept"


def test_a_prune_during_the_reading_is_noticed(client, database, monkeypatch):
    put(client)
    inspect(client, parts(100, seed=1))
    read_decisions = counting.read_decisions

    def prune_first(*arguments, **options):
        prune_through(database, 40)
        return read_decisions(*arguments, **options)

    monkeypatch.setattr(counting, "read_decisions", prune_first)
    document = write_statement(database, Filter())
    assert (document.pruned, document.first.id, document.audits) == (True, 41, 60)


def test_an_empty_period_proves_nothing_and_a_wrong_one_is_refused(client):
    put(client)
    inspect(client, parts(10, seed=1))
    assert statement(client, since="", until="", format="")["decisions"] == 10
    assert limit(client, since="2999-01-01")["verdict"] == "unproven"
    assert "not over" in statement(client, until="2999-01-01")["notices"][-1]
    for period in ("until=2000-01-01", "since=2999-01-01"):
        assert "no decisions" in client.get(f"/statement?format=html&{period}").text
    for query in ("since=March", "since=2026-04-01&until=2026-03-01", "since=0001-01-01T00%2B01"):
        assert_problem(client.get(f"/statement?{query}"), 422, "invalid_request", "since")
    assert_problem(client.get("/statement?from=2026-03-01"), 422, "invalid_request")


def test_the_page_needs_nothing_else_and_shows_users_text_as_text(client):
    text = '<script>,"classes":["w1"],"rejected":'
    put(client, ERROR | {"name": text}, note=text)
    decision = client.post("/predict", json={"features": [0, 0], "ref": text}).json()
    report(client, [decision | {"truth": decision["classes"][0]}])
    assert limit(client)["faults"]["bound"] == 0
    page = client.get("/statement?format=html")
    assert page.headers["content-type"].startswith("text/html")
    assert "&lt;script&gt;" in page.text and "Ville" in page.text
    assert not any(each in page.text for each in ("<script", "src=", "href=", "url("))
