import numpy as np
from msgspec.msgpack import encode

from demur.ledger.schema import decisions
from demur.service.log.replay import Replayer
from demur.service.predict.requests import DecisionRequest, Item
from demur.service.revisions.revising import Preconditions
from tests.lines import ROW, policy, switch_model


def test_each_decision_replays_under_its_own_revision(workers, database_url, mixed_model):
    worker = workers[0]
    rows = np.random.default_rng(0).normal(scale=2.5, size=(40, 2)).tolist()
    for limits in (policy(0.2), policy(0.03), policy(0.08, criterion="logit_mean")):
        worker.policies.put(limits, Preconditions())
        worker.decide([DecisionRequest([Item(row) for row in rows], "batch")])
    switch_model(database_url, mixed_model)
    odd = mixed_model.describe()["example"]["features"] | {"width": None, "supplier": "new"}
    worker.decide([DecisionRequest([Item(odd)], "single")])
    replayer = Replayer(worker.database)
    replays = [replayer.replay(number) for number in range(1, 122)]
    assert [replay.differences for replay in replays] == [[]] * 121
    answers = [replay.again["classes"] for replay in replays]
    assert answers[:40] != answers[40:80], "The revisions should differ, or this shows nothing."


def test_a_row_that_was_altered_is_found_out(workers):
    workers[0].decide([DecisionRequest([Item(ROW["features"])], "single")])
    with workers[0].database.write() as connection:
        connection.execute(decisions.update().values(features=encode([1e6, 1e6])))
    assert {"decision", "probabilities"} <= set(Replayer(workers[0].database).replay(1).differences)
