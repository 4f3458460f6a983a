import numpy as np
import pytest

from demur.client import Decision as ClientDecision
from demur.deciding.batch import Batch
from demur.deciding.decisions import decide_batch
from demur.deciding.fields import Decision, decision_layout
from demur.deciding.rule_inputs import RuleInputs
from demur.in_process import Model
from tests.lines import limits

ROWS = np.random.default_rng(0).normal(scale=2.5, size=(400, 2)).tolist()
CHEAP_REVIEW = {"constraints": [], "costs": {"reject": 0.2, "extra_class": 0.15}}


def decided(model, policy=CHEAP_REVIEW, **carried):
    rule = Model(model).solve(policy)._rule
    return rule, decide_batch(model, rule, Batch.encode(model.schema, ROWS, **carried))


def test_the_api_the_client_and_the_files_declare_the_fields_that_a_decision_has(model):
    _, decisions = decided(model, ref=[None] * len(ROWS))
    assert decisions.documents()[0].keys() == {"ref", *decision_layout(model.classes)}
    logged = decisions.for_line(1, 0, [], np.zeros(len(ROWS), bool), np.zeros(len(ROWS)))[0]
    logged |= {"id": 1, "at": "2026-03-02T09:14:07Z"}
    logged |= {"reworked": True, "retest_of": 1}  # Only a ref that comes again has these.
    assert logged.keys() == ClientDecision.__annotations__.keys() == Decision.model_fields.keys()
    Decision.model_validate(logged)


def test_the_fields_of_a_decision_agree_with_each_other(model):
    audit = np.arange(len(ROWS)) % 3 == 0
    chances = np.linspace(0.1, 0.9, len(ROWS))
    documents = decided(model, lot=range(len(ROWS)))[1].for_line(7, 0, [], audit, chances)
    assert [each["audit_probability"] for each in documents] == chances.tolist()
    assert {each["reason"] for each in documents} == {None, "novel", "uncertain"}
    assert {len(each["classes"]) for each in documents} == {0, 1, 2}
    for row, each in enumerate(documents):
        named, probabilities = each["classes"], each["probabilities"]
        assert named == sorted(probabilities, key=probabilities.get, reverse=True)[: len(named)]
        assert each["decision"] == ("reject", "label", "subset")[len(named)]
        assert each["label"] == (named[0] if len(named) == 1 else None)
        assert each["rejected"] == (each["reason"] is not None) == (not named)
        assert each["hold"] == (audit[row] or len(named) != 1)
        assert (each["lot"], each["audit"], each["revision"]) == (row, audit[row], 7)


@pytest.mark.parametrize(
    "policy",
    [limits(0.05, criterion="logit_mean"), limits(0.08, priors=[0.6, 0.2, 0.2]), CHEAP_REVIEW],
)
def test_a_rule_answers_stored_scores_as_it_answered_the_rows(model, policy):
    rule, decisions = decided(model, policy)
    inputs, scores = RuleInputs.of(rule), decisions.scored.scores
    table = inputs.table(scores)
    again = rule.choose(inputs.scores(table, has_novelty=True))
    assert again.option.tolist() == rule.choose(scores).option.tolist()
