"""A line whose active rule an earlier release solved."""

from dataclasses import replace

from demur.demos import three_classes
from demur.ledger.control.revisions import read_active
from demur.rules.policy.parsing import parse_policy
from demur.rules.solver import solve_policy
from demur.service.log.replay import Replayer
from demur.service.models.deploying import deploy_model
from demur.service.revisions.revising import Preconditions, RevisionRequest, SolveResult, commit
from tests.inspection import parts, send

ESCAPES = {"rate": "confusion", "class": "w1", "as": "w2", "max": 0.02}
POLICY = {"constraints": [ESCAPES], "max_subset": 1, "audit": 0, "guarantee": "estimated"}
ERRORS = POLICY | {"constraints": [{"rate": "error", "max": 0.1}]}


def store_as_before(database, model, document=POLICY, **changes):
    """With any label allowed, and with the policy just as it was sent."""
    policy = parse_policy(document)
    solved = solve_policy(model.evidence, parse_policy(POLICY | {"costs": {"error": 1}}))
    solved = replace(solved, policy=policy, rule=replace(solved.rule, **changes))
    request = RevisionRequest("put", Preconditions())
    commit(database, request, SolveResult(model, policy, solved))


def test_a_rule_that_may_give_unlikely_labels_holds_every_part_until_it_is_solved_again(
    client, connect, database, model
):
    store_as_before(database, model)
    labelled = [each for each in send(client, parts(400, seed=1)) if each["label"]]
    assert any(map(is_unlikely, labelled))
    assert {(each["hold"], each["reason"]) for each in labelled} == {(True, "old_rule")}
    assert "not the likeliest" in client.get("/constraints").json()["notices"][0]

    restarted = connect()
    assert restarted.get("/constraints").json()["notices"] == []
    again = [each for each in send(restarted, parts(400, seed=1)) if each["label"]]
    assert again and not any(is_unlikely(each) or each["hold"] for each in again)
    assert not Replayer(database).replay(next(filter(is_unlikely, labelled))["id"]).differences


def is_unlikely(decision):
    return decision["probabilities"][decision["label"]] < max(decision["probabilities"].values())


def test_a_rule_that_labels_a_dead_gauge_is_solved_again(client, connect, database, model):
    store_as_before(database, model, ERRORS, rejects_uncovered=False, novel_above=None)
    dead = {"features": {"x1": None, "x2": 2.5}}
    decision = client.post("/predict", json=dead).json()
    assert decision["label"] and (decision["hold"], decision["reason"]) == (True, "old_rule")
    decision = connect().post("/predict", json=dead).json()
    assert (decision["revision"], decision["reason"]) == (3, "novel")


def test_an_older_rule_whose_limit_favours_no_class_stays(client, connect, database, model):
    store_as_before(database, model, ERRORS)
    decisions = send(connect(), parts(40, seed=1))
    assert {each["revision"] for each in decisions} == {2}
    assert "old_rule" not in {each["reason"] for each in decisions}


def test_a_class_that_was_gained_before_is_counted_from_the_next_start(
    client, connect, database, model, shared_fit
):
    table = three_classes.sample(1200, seed=0)
    deploy_model(database, shared_fit(table[table["label"] != "w3"]), force=True)
    store_as_before(database, model)
    connect(), connect()
    with database.read() as connection:
        active = read_active(connection)
    assert (active.revision, active.policy["constraints"][0]["also"]) == (4, ["w3"])


def test_if_that_is_refused_every_part_is_held(connect, database, model, shared_fit, monkeypatch):
    connect()
    table = three_classes.sample(1200, seed=0)
    deploy_model(database, shared_fit(table[table["label"] != "w3"]), force=True)
    hopeless = POLICY | {"constraints": [ESCAPES | {"max": 1e-6}], "guarantee": "certified"}
    with monkeypatch.context() as earlier:
        earlier.setattr("demur.rules.rule.rule.FORMAT", 2)
        store_as_before(database, model, hopeless)
    client = connect()
    labelled = [each for each in send(client, parts(40, seed=1)) if each["label"]]
    assert {(each["hold"], each["reason"]) for each in labelled} == {(True, "old_rule")}
    assert "does not count w3" in client.get("/constraints").json()["notices"][-1]
    assert not Replayer(database).replay(labelled[0]["id"]).differences

    client.put("/constraints", json=POLICY).raise_for_status()
    assert "old_rule" not in {each["reason"] for each in send(client, parts(40, seed=2))}
