from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from demur.deciding.batch import Batch
from demur.deciding.decisions import decide_batch
from demur.errors import ModelMismatch
from demur.ledger.log.pruning import prune_through
from demur.model.bundle.manifest import build_model
from demur.rules.policy.policy import Policy
from demur.rules.solver import solve_policy
from demur.service.keys import create_key
from demur.service.models import shadows
from demur.service.models.deploying import deploy_model
from demur.service.models.shadow_report import compare_in_child
from demur.service.models.shadows import place_shadow
from tests.api.contract import assert_problem, checked
from tests.inspection import audit_all, error_of, inspect, is_wrong, parts, report, send
from tests.lines import limits, successor

EVER = {"since": "1970-01-01T00:00:00Z"}


@pytest.fixture(autouse=True)
def _no_rest(monkeypatch):
    monkeypatch.setattr(shadows, "_REST_SECONDS", 0)


@pytest.fixture(scope="module")
def rival(shared_fit):
    """Fitted after x1 began to read high, and on too few rows to certify a tight limit."""
    return shared_fit(parts(800, seed=5, shift=1.5))


def compared(client, **params):
    return checked(client, client.get("/shadow", params=params))


def answers_of(model, policy, table):
    """What the model would decide if it were active."""
    rule = solve_policy(model.evidence, Policy.model_validate(policy)).rule
    batch = Batch.encode(model.schema, table.drop(columns="label").to_dict("records"))
    pairs = zip(decide_batch(model, rule, batch).documents(), table["label"], strict=True)
    return [decision | {"truth": truth} for decision, truth in pairs]


def test_both_are_measured_on_the_same_parts_and_only_one_decides(connect, database, model, rival):
    client, other = connect(), connect()
    escapes = {"rate": "label_error", "as": "w1", "max": 0.2}
    wanted = [{"rate": "error", "max": 0.1}, escapes, {"rate": "review", "max": 0.9}]
    active = audit_all(client, constraints=wanted, guarantee="estimated", audit=0.5)
    assert_problem(client.get("/shadow"), 404, "not_found")
    place_shadow(database, rival)
    assert compared(client)["error"]["shadow"] is None
    table = parts(800, seed=1, shift=1.5)
    ours, theirs = inspect(client, table), answers_of(rival, active["policy"], table)
    assert {each["model"] for each in ours} == {model.id}

    found = compared(other, limit=1000)
    assert found == compared(client, limit=1000)
    assert (found["model"], found["active_model"], found["revision"]) == (rival.id, model.id, 2)
    error, passed, review = found["limits"]
    for side, decisions in (("active", ours), ("shadow", theirs)):
        audits = [each for each, own in zip(decisions, ours, strict=True) if own["audit"]]
        as_w1 = [each for each in audits if each["label"] == "w1"]
        assert found["error"][side] == error[side]
        assert error[side]["value"] == pytest.approx(error_of(audits))
        assert passed[side]["value"] == pytest.approx(error_of(as_w1))
        assert (error[side]["rows"], passed[side]["rows"]) == (len(audits), len(as_w1))
        held = np.mean([each["label"] is None for each in decisions])
        assert found["held"][side]["value"] == review[side]["value"] == pytest.approx(held)
    assert error["lower"] == "shadow" and error["difference"]["interval"][1] < 0
    pairs = list(zip(ours, theirs, strict=True))
    differing = [
        (one["id"], one["truth"], sorted(two["classes"]))
        for one, two in reversed(pairs)
        if set(one["classes"]) != set(two["classes"])
    ]
    listed = [(d["id"], d["class"], d["shadow"]["classes"]) for d in found["disagreements"]]
    assert listed == differing and found["disagreeing"] == len(differing)
    mended = sum(one["audit"] and is_wrong(one) and not is_wrong(two) for one, two in pairs)
    assert found["only_active_wrong"] == mended
    assert f'demur_shadow_info{{model="{rival.id}"}} 1' in client.get("/metrics").text


def test_parts_that_it_may_be_fitted_on_are_left_out_unless_asked_for(client, database, rival):
    audit_all(client, 0.2)
    inspect(client, parts(30, seed=0))
    place_shadow(database, rival)
    late = send(client, parts(20, seed=1))
    report(client, late[:15])
    found = compared(client)
    assert (found["decisions"], found["audits"], found["awaited"]) == (20, 15, 5)
    assert "left out" in found["notices"][0] and "5 of the audits" in found["notices"][1]
    everything = compared(client, **EVER)
    assert everything["audits"] == 45 and "looks better" in everything["notices"][0]
    assert place_shadow(database, rival).shadow.after_decision == 30  # A repeat loses nothing.
    prune_through(database, 40)
    assert compared(client, **EVER)["decisions"] == 10


def test_an_audit_that_was_reworked_before_its_outcome_is_still_awaited(client, database, rival):
    audit_all(client, 0.2)
    place_shadow(database, rival)
    part = {"features": {"x1": 0, "x2": 0}, "ref": "p1"}
    client.post("/predict", json=part).raise_for_status()
    again = client.post("/predict", json=part | {"reworked": True}).json()
    report(client, [again | {"truth": "w1"}])
    found = compared(client)
    assert (found["audits"], found["awaited"]) == (1, 1)
    assert "1 of the audits have no outcome" in found["notices"][0]


def test_an_unchanged_log_costs_nothing_and_a_correction_counts(
    client, database, rival, pool, monkeypatch
):
    audit_all(client, 0.2)
    place_shadow(database, rival)
    decisions, tasks = inspect(client, parts(50, seed=0)), []
    monkeypatch.setattr(pool, "around", lambda task, run: tasks.append(task) or run())
    with ThreadPoolExecutor() as threads:
        first, *others = threads.map(lambda _: compared(client), range(4))
    assert others == [first] * 3 and tasks == [compare_in_child]
    right = next(each for each in decisions if each["label"] == each["truth"])
    report(client, [right | {"truth": "w2" if right["truth"] == "w1" else "w1"}])
    errors = [each["error"]["active"]["value"] for each in (first, compared(client))]
    assert errors[1] == pytest.approx(errors[0] + 1 / 50)


def test_its_rule_follows_the_policy_and_a_refusal_bars_promotion(client, database, rival):
    audit_all(client, 0.2)
    place_shadow(database, rival)
    table = parts(200, seed=0)
    inspect(client, table)
    loose, policy = compared(client), audit_all(client, 0.04)["policy"]
    tight = compared(client)
    assert tight["audits"] == 200 and tight["limits"][0]["contradicted"] is True
    assert tight["held"]["active"]["value"] > loose["held"]["active"]["value"]
    expected = error_of(answers_of(rival, policy, table))
    assert tight["error"]["shadow"]["value"] == pytest.approx(expected)

    active = audit_all(client, 0.008)
    found = compared(client)
    assert (found["result"], found["error"], found["limits"]) == (None, None, [])
    problem = assert_problem(client.post("/shadow/promote"), 409, found["refusal"]["code"])
    assert problem["detail"] == found["refusal"]["detail"]
    assert client.get("/constraints").json()["revision"] == active["revision"]
    assert compared(client)["model"] == rival.id


def test_an_earlier_model_answers_for_its_own_parts(client, database, model, rival):
    audit_all(client, 0.2)
    place_shadow(database, successor(model))
    table = parts(100, seed=0, shift=1.5)
    inspect(client, table)
    deploy_model(database, rival)
    found = compared(client)
    assert (found["active_model"], found["audits"], found["disagreeing"]) == (rival.id, 100, 0)
    audit_all(client, 0.25)
    inspect(client, table[:40])
    found = compared(client)
    assert found["audits"] == 40 and "100 of the parts are left out" in found["notices"][0]


def test_a_promotion_is_one_revision_however_often_it_is_sent(connect, database, model, rival):
    client, other = connect(), connect()
    before = audit_all(client, 0.2)
    place_shadow(database, rival, note="new lamp")
    ann = {"Authorization": f"Bearer {create_key(database, 'ann', 'operate')}"}
    stale = client.post("/shadow/promote", headers=ann | {"If-Match": '"1"'})
    assert_problem(stale, 412, "stale_revision")
    headers = ann | {"If-Match": '"2"', "Idempotency-Key": "k"}
    with ThreadPoolExecutor() as threads:
        both = threads.map(lambda c: c.post("/shadow/promote", headers=headers), [client, other])
        made, repeat = (checked(client, response) for response in both)
    assert made == repeat
    assert (made["revision"], made["model"], made["author"]) == (3, rival.id, "ann")
    assert made["policy"] == before["policy"] | {"note": "new lamp"}
    assert other.get("/model", headers=ann).json()["id"] == rival.id
    problem = assert_problem(other.post("/shadow/promote", headers=ann), 404, "not_found")
    assert "promoted, as revision 3" in problem["detail"]

    place_shadow(database, model)
    assert client.post("/shadow/promote", headers=headers).json() == made
    history = checked(client, client.get("/shadow/history", headers=ann))["shadows"]
    fates = [(each["status"], each["ended_by"], each["revision"]) for each in history]
    assert fates == [("watching", None, None), ("promoted", "ann", 3)]
    deploy_model(database, model)
    assert_problem(client.get("/shadow", headers=ann), 404, "not_found")


def test_a_shadow_that_nobody_looked_at_is_not_promoted_or_removed(
    client, database, model, rival, during_the_next_task
):
    place_shadow(database, rival)
    newer = successor(model)
    during_the_next_task(lambda: place_shadow(database, newer))
    for response in (
        client.post("/shadow/promote"),
        client.post("/shadow/promote", json={"model": rival.id}),
        client.delete("/shadow", params={"model": rival.id}),
    ):
        assert assert_problem(response, 409, "model_mismatch")["model"] == newer.id
    assert_problem(client.post("/shadow/promote?dry_run=true"), 422, "invalid_request")
    key = {"Idempotency-Key": "k"}
    during_the_next_task(lambda: client.delete("/shadow", headers=key).raise_for_status())
    assert (
        "was removed" in assert_problem(client.post("/shadow/promote"), 404, "not_found")["detail"]
    )
    assert client.get("/constraints").json()["revision"] == 1
    place_shadow(database, rival)
    assert client.delete("/shadow", headers=key).status_code == 204
    assert compared(client)["model"] == rival.id


def test_limits_put_during_a_promotion_are_kept(connect, database, rival, during_the_next_task):
    client, other = connect(), connect()
    place_shadow(database, rival)
    during_the_next_task(lambda: other.put("/constraints", json=limits(0.2)))
    made = checked(client, client.post("/shadow/promote"))
    assert (made["revision"], made["policy"]["constraints"][0]["max"]) == (3, 0.2)


def test_a_model_that_would_break_callers_takes_force_twice(client, database, model, mixed_model):
    on_w1 = {"constraints": [{"rate": "error", "class": "w1", "max": 0.2}]}
    with pytest.raises(ModelMismatch, match="--force"):
        place_shadow(database, mixed_model)
    place_shadow(database, mixed_model, force=True)
    send(client, parts(3, seed=0))
    found = compared(client)
    assert found["decisions"] == 0 and "cannot read them. Missing features" in found["notices"][0]
    client.put("/constraints", json=on_w1)
    assert "no class 'w1'" in compared(client)["refusal"]["detail"]
    forced = client.post("/shadow/promote", json={"force": True})
    assert "does not suit" in assert_problem(forced, 422, "invalid_request")["detail"]

    schema = replace(model.schema, features=model.schema.features[::-1])
    place_shadow(
        database, build_model(schema, model.scorer, model.evidence, model.card), force=True
    )
    problem = assert_problem(client.post("/shadow/promote"), 409, "model_mismatch")
    assert problem["differences"] == compared(client)["differences"] != []
    assert client.post("/shadow/promote", json={"force": True}).json()["revision"] == 3
