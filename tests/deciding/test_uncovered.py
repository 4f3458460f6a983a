"""A part that no certificate covers is held, and its decision names the column."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import demur
from demur.deciding.batch import Batch
from demur.deciding.decisions import decide_batch
from demur.deciding.rule_inputs import RuleInputs
from demur.model.bundle.storage import load_bundle
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.rule.rule import Rule
from demur.rules.search.reference import Reference
from demur.rules.solver import solve_policy
from demur.training.recalibration import LabelledRows, recalibrate_model
from tests.lines import limits
from tests.released.releases import HERE
from tests.tables.generated import inspected_parts

PART = {"width": 3.0, "depth": 0.2, "shift": "day", "supplier": "north"}
FIXED = {"gap": 0.0002, "offset": 0, "counter": 2**32 + 129, "spare": None}
ODDITIES = [
    {"width": None},
    {"width": -500},
    {"shift": None},
    {"shift": "dusk"},
    {"supplier": "west"},
    {"gap": 0.00021},
    {"offset": 1e-9},
    {"spare": 0},
]


def parts(rows=1500, seed=0):
    """One part in 300 has no width."""
    table = inspected_parts(rows, seed).assign(**FIXED).drop(columns="serial")
    table.loc[::300, "width"] = ""
    return table


@pytest.fixture(scope="module")
def line(shared_fit):
    return shared_fit(parts())


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    shutil.unpack_archive(HERE / "0.1.0/fitted.zip", folder := tmp_path_factory.mktemp("bundle"))
    return load_bundle(folder)


def solve(model, policy=None):
    return solve_policy(model.evidence, Policy.model_validate(policy or limits(0.2)))


def decided(model, rule, row):
    return decide_batch(model, rule, Batch.encode(model.schema, [row])).documents()[0]


def assert_held(decision, column):
    assert (decision["decision"], decision["reason"], decision["hold"]) == ("reject", "novel", True)
    [warning] = decision["warnings"]
    assert repr(column) in warning


def encoded(model, table):
    labels = np.array([model.classes.index(label) for label in table["label"]])
    rows = table[list(model.schema.names)].to_dict("records")
    return LabelledRows(Batch.encode(model.schema, rows).x, labels)


@pytest.mark.parametrize("oddity", ODDITIES, ids=str)
def test_an_odd_value_is_held_alone_and_in_a_table(line, oddity):
    rule, rows = demur.Model(line).solve(limits(0.2)), [PART | FIXED, PART | FIXED | oddity]
    assert_held(rule.decide_one(rows[1]), *oddity)
    table = rule.decide(pd.DataFrame(rows))
    assert table["hold"].tolist() == [False, True]
    assert table["reason"][1] == "novel"
    assert repr(*oddity) in str(table["warnings"][1])


@pytest.mark.parametrize(
    "usual",
    [{"depth": None}, {"supplier": None}, {"spare": -np.nan}]
    + [{name: float(np.float32(FIXED[name]))} for name in ("gap", "counter")],
    ids=str,
)
def test_an_ordinary_gap_or_a_rounded_constant_gets_its_label(line, usual):
    decision = decided(line, solve(line).rule, PART | FIXED | usual)
    assert (decision["label"], decision["warnings"]) == ("ok", [])


def test_a_model_of_categories_holds_an_empty_row(shared_fit):
    table = inspected_parts(600)[["shift", "supplier", "label"]]
    table.loc[(table["supplier"] != "") & (table.index % 10 == 0), "shift"] = ""
    model = shared_fit(table)
    rule = solve(model, {"constraints": []}).rule
    assert decided(model, rule, [None, "north"])["reason"] != "novel"
    decision = decided(model, rule, [None, None])
    assert (decision["reason"], len(decision["warnings"])) == ("novel", 2)


@pytest.mark.parametrize("off", [{"novelty": 0}, {"costs": {"reject": None}}], ids=str)
def test_a_policy_can_turn_it_off(line, off):
    decision = decided(line, solve(line, limits(0.2, **off)).rule, PART | FIXED | {"shift": None})
    assert (decision["label"], decision["warnings"]) == ("ok", [])


def test_a_stored_rule_keeps_it_on_or_off(line):
    stored, row = solve(line).rule.to_dict(), PART | FIXED | {"shift": None}
    assert_held(decided(line, Rule.from_dict(stored), row), "shift")
    del stored["rejects_uncovered"]
    decision = decided(line, Rule.from_dict(stored | {"format": 1}), row)
    assert (decision["label"], decision["warnings"]) == ("ok", [])


def test_the_log_keeps_the_flag(line):
    rule, rows = solve(line).rule, [PART | FIXED, PART | FIXED | {"shift": None}]
    inputs = RuleInputs.of(rule)
    table = inputs.table(line.score(Batch.encode(line.schema, rows).x))
    assert rule.novel(inputs.scores(table, has_novelty=True)).tolist() == [False, True]


@pytest.mark.parametrize("posterior", ["blend", "mixture"])
def test_the_solver_counts_these_rejects(line, posterior):
    tune = line.evidence.tune
    scores = replace(tune.scores, uncovered=np.arange(len(tune.labels)) % 5 == 0)
    evidence = replace(line.evidence, tune=replace(tune, scores=scores))
    reference = Reference(compile_policy(Policy(constraints=[], posterior=posterior), evidence))
    assert reference.unconstrained.novel(reference.scores).mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("fitted", ["line", "format_1"])
def test_a_recalibrated_model_holds_them_and_its_certificate_counts_them(fitted, request):
    model, table = request.getfixturevalue(fitted), parts(1200, seed=1)
    table.loc[::10, "shift"] = "dusk"
    samples = (encoded(model, table[start : start + 400]) for start in (0, 400, 800))
    again = recalibrate_model(model, *samples, {"warnings": []})
    assert again.evidence.certify.scores.uncovered[::10].all()

    solution = solve(again, {"constraints": [{"rate": "reject", "max": 0.3}]})
    assert solution.result.constraints[0].observed >= 0.1
    row = PART | (FIXED if fitted == "line" else {}) | {"shift": "dusk"}
    assert_held(decided(again, solution.rule, row), "shift")
    assert solve(again, {"constraints": [{"rate": "reject", "max": 0.1}]}).conflict == ["reject"]


@pytest.mark.parametrize(
    "oddity", [{"width": None}, {"shift": None}, {"supplier": "west"}], ids=str
)
def test_a_bundle_of_format_1_holds_what_it_can_tell(format_1, oddity):
    rule = solve(format_1).rule
    assert_held(decided(format_1, rule, PART | oddity), *oddity)
    assert decided(format_1, rule, PART | {"depth": None, "supplier": None})["label"] == "ok"


@pytest.mark.parametrize("rate", ["error", "review", "label_error"])
def test_a_bundle_of_format_1_holds_them_under_any_limit_and_says_what_was_not_tested(
    format_1, rate
):
    solution = solve(format_1, {"constraints": [{"rate": rate, "max": 0.4}]})
    assert_held(decided(format_1, solution.rule, PART | {"width": None}), "width")
    assert any("demur 0.1" in caveat for caveat in solution.result.caveats)
