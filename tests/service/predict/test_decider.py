import json

import numpy as np

from demur.errors import IdempotencyConflict, InvalidInput, ModelMismatch
from demur.ledger.callers.receipts import IdempotencyKey
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import KINDS
from demur.rules.solver import solve_policy
from demur.service.predict.requests import DecisionRequest, Item
from demur.service.revisions.revising import Preconditions
from tests.lines import ROW, policy, switch_model

GOOD = Item(ROW["features"])


def single(item=GOOD, explain=False):
    return DecisionRequest([item], "single", explain)


def parsed(reply):
    return [json.loads(document) for document in reply]


def test_a_change_by_another_worker_holds_for_the_very_next_decision(workers):
    here, there = workers
    assert parsed(here.decide([single()]).replies[0])[0]["revision"] == 1
    there.policies.put(policy(0.1), Preconditions())
    [decision] = parsed(here.decide([single()]).replies[0])
    assert (decision["id"], decision["revision"]) == (2, 2)


def test_a_fault_is_its_own_orders_alone(workers):
    bad_batch = DecisionRequest([GOOD, Item({"x1": 1.0})], "batch")
    requests = [single(), bad_batch, single(GOOD._replace(model="other")), single(explain=True)]
    first, invalid, mismatch, last = workers[0].decide(requests).replies
    assert isinstance(invalid, InvalidInput)
    assert invalid.facts["field"] == "items.1.features.x2"
    assert isinstance(mismatch, ModelMismatch)
    assert [d["id"] for d in parsed(first + last)] == [1, 2]
    assert ["options" in d for d in parsed(first + last)] == [False, True]


def test_after_a_change_of_model_rows_are_judged_by_the_new_one(workers, database_url, mixed_model):
    switch_model(database_url, mixed_model)
    new_row = Item(mixed_model.describe()["example"]["features"], model=mixed_model.id)
    # Neither worker has heard of it: one would have refused its row, and one accepted.
    assert parsed(workers[0].decide([single(new_row)]).replies[0])[0]["model"] == mixed_model.id
    assert isinstance(workers[1].decide([single()]).replies[0], InvalidInput)


def test_the_stored_rule_answers_as_the_solved_one(workers, model):
    here, there = workers
    rule = solve_policy(model.evidence, policy(0.05)).rule
    there.policies.put(policy(0.05), Preconditions())
    x = np.random.default_rng(0).normal(scale=2.5, size=(500, 2))
    decisions = parsed(
        here.decide([DecisionRequest([Item(row) for row in x.tolist()], "batch")]).replies[0]
    )
    answers = decide(rule, model.score(x))
    assert [d["decision"] for d in decisions] == [KINDS[kind] for kind in answers.kind]
    members = [[name in d["classes"] for name in model.classes] for d in decisions]
    assert members == answers.members.tolist()


def test_audits_are_drawn_at_the_policys_rate_and_held(workers):
    workers[0].policies.put(policy(0.5, audit=0.25), Preconditions())
    items = list(map(Item, np.random.default_rng(0).normal(size=(4000, 2)).tolist()))
    decisions = parsed(workers[0].decide([DecisionRequest(items, "batch")]).replies[0])
    # The draws are unseeded by design. This margin is seven standard errors.
    assert abs(np.mean([d["audit"] for d in decisions]) - 0.25) < 0.048
    assert all(d["hold"] == (d["audit"] or d["decision"] != "label") for d in decisions)


def test_repeats_within_one_round_are_logged_once(workers):
    def keyed(key, request=b"same", item=GOOD):
        return single(item)._replace(idempotency_key=IdempotencyKey(key, request))

    requests = [
        keyed(b"a", b"bad", Item([])),
        single(),
        keyed(b"b"),
        keyed(b"b"),
        keyed(b"b", b"no"),
    ]
    invalid, plain, first, repeat, conflict, last = (
        workers[0].decide([*requests, keyed(b"c")]).replies
    )
    assert isinstance(invalid, InvalidInput)
    assert isinstance(conflict, IdempotencyConflict)
    assert repeat == first == workers[1].decide([keyed(b"b")]).replies[0]
    assert [decision["id"] for decision in parsed(plain + first + last)] == [1, 2, 3]
