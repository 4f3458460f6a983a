"""No limit goes, loosens or changes its meaning unseen when the policy or the model changes."""

from dataclasses import replace

import pytest

from demur.demos import three_classes
from demur.ledger.control.shadows import find_shadow
from demur.model.bundle.manifest import build_model
from demur.rules.policy.parsing import parse_policy
from demur.service.models.deploying import deploy_model
from demur.service.models.shadows import place_shadow
from tests.api.contract import assert_problem, checked
from tests.api.test_schedule import book, both, run_until
from tests.lines import limits, successor

ESCAPES = {"name": "escapes", "rate": "confusion", "class": "w1", "as": "w2", "max": 0.1}
DROPPED = [{"name": "escapes", "says": "At most 10% of rows of class w1 are labelled w2."}]


def put(client, *constraints, **fields):
    policy = {"constraints": constraints, **fields}
    return checked(client, client.put("/constraints", json=policy))


def test_every_way_to_drop_a_limit_says_so(client, database, model):
    earlier = put(client, {"rate": "error", "max": 0.1})["revision"]
    put(client, ESCAPES)
    policy = limits(0.1)
    results = [
        checked(client, client.post("/constraints/preview", json=policy))["result"],
        client.post("/constraints/preview?certify=false", json=policy).json()["result"],
        book(client, 0, policy),
        deploy_model(
            database, successor(model), parse_policy(policy), dry_run=True
        ).result.model_dump(),
    ]
    for change in (
        lambda: client.put("/constraints", json=policy).json(),
        lambda: client.post(f"/constraints/{earlier}/restore").json(),
        lambda: vars(deploy_model(database, successor(model), parse_policy(policy)).revision),
    ):
        put(client, ESCAPES)
        results.append(change()["result"])
    for result in results:
        assert result["dropped"] == DROPPED
        assert sum("drops the limit escapes" in each for each in result["warnings"]) == 1


def test_a_limit_that_is_renamed_or_respelt_is_not_dropped(client):
    put(client, ESCAPES)
    other = ESCAPES | {"name": "cracks", "class": ["W1"], "max": 0.2, "guarantee": "estimated"}
    assert put(client, other)["result"]["dropped"] == []
    moved = put(client, other | {"as": "w3"})["result"]
    assert [each["name"] for each in moved["dropped"]] == ["cracks"]


@pytest.mark.parametrize("both_overdue", [False, True])
def test_a_later_change_keeps_what_an_earlier_one_tightened(client, both_overdue):
    client.put("/constraints", json=both(0.1, 0.5)).raise_for_status()
    first = book(client, 0, both(0.08, 0.5), keep_newer=True)
    second = book(client, 60, both(0.1, 0.6), keep_newer=True)
    back = book(client, 120, both(0.1, 0.5), keep_newer=True)
    assert both_overdue or run_until(client, first) == ([0.08, 0.5], 0.02)
    assert run_until(client, second) == ([0.08, 0.6], 0.02)
    assert run_until(client, back) == ([0.08, 0.5], 0.02)


def test_a_later_change_does_not_keep_what_an_earlier_one_loosened(client):
    client.put("/constraints", json=both(0.1, 0.5)).raise_for_status()
    night = book(client, 0, both(0.15, 0.5), keep_newer=True)
    day = book(client, 60, both(0.1, 0.6), keep_newer=True)
    assert run_until(client, night)[0] == [0.15, 0.5]
    assert run_until(client, day)[0] == [0.1, 0.6]


def test_restoring_the_shadows_model_ends_the_shadow(client, database, model):
    deploy_model(database, successor(model))
    place_shadow(database, model)
    put(client, ESCAPES)
    with database.read() as connection:
        assert find_shadow(connection).model == model.id
    revision = client.post(f"/models/{model.id}/restore").json()["revision"]
    assert f"was promoted, as revision {revision}" in client.get("/shadow").json()["detail"]


def renamed(model, *classes):
    evidence = replace(model.evidence, classes=classes)
    return build_model(model.schema, model.scorer, evidence, model.card)


def test_a_list_of_priors_keeps_its_meaning_on_a_model_of_another_order(client, database, model):
    put(client, priors=[0.7, 0.2, 0.1])
    revision = deploy_model(database, renamed(model, "w2", "w3", "w1")).revision
    priors = revision.rule["prior_ratio"] * model.evidence.class_shares
    assert priors == pytest.approx([0.2, 0.1, 0.7])


def test_a_gained_class_stays_in_the_limit_however_the_policy_comes(
    client, database, model, shared_fit
):
    table = three_classes.sample(1200, seed=0)
    narrow = shared_fit(table[table["label"] != "w3"])
    deploy_model(database, narrow, force=True)
    first = put(client, ESCAPES)
    later = book(client, 0, {"constraints": [ESCAPES]})
    assert "also" not in first["policy"]["constraints"][0]

    place_shadow(database, model, force=True)
    assert "class w3" in client.get("/shadow").json()["limits"][0]["says"]
    revisions = [client.post("/shadow/promote", json={"force": True}).json()]
    put(client)
    revisions.append(put(client, ESCAPES))
    revisions.append(client.post(f"/constraints/{first['revision']}/restore").json())
    run_until(client, later)
    revisions.append(client.get("/constraints").json())
    put(client, ESCAPES | {"without": ["w3"]})
    assert "also" not in client.get("/constraints").json()["policy"]["constraints"][0]
    deploy_model(database, narrow, parse_policy({"constraints": [ESCAPES]}), force=True)
    revisions.append(client.post(f"/models/{model.id}/restore", json={"force": True}).json())
    revisions.append(
        vars(deploy_model(database, model, parse_policy({"constraints": [ESCAPES]})).revision)
    )
    for revision in revisions:
        assert revision["policy"]["constraints"][0]["also"] == ["w3"]
        assert revision["result"]["constraints"][0]["name"] == "escapes"
    on_itself = put(client, ESCAPES | {"class": "w3"})
    assert "also" not in on_itself["policy"]["constraints"][0]


def test_a_column_that_may_repeat_must_be_the_models(client):
    assert put(client, may_repeat=["x1"])["policy"]["may_repeat"] == ["x1"]
    response = client.put("/constraints", json=limits(0.1, may_repeat=["x9"]))
    assert_problem(response, 422, "invalid_request", "may_repeat")


def test_a_revision_says_whether_anybody_has_stated_it(client, database, model):
    restored = client.post("/constraints/1/restore").json()
    for revision in (restored, client.get("/constraints").json()):
        assert not revision["stated"] and "every part is held" in revision["notices"][-1]
    deploy_model(database, model, parse_policy({"constraints": []}))
    assert client.get("/constraints").json()["stated"]
