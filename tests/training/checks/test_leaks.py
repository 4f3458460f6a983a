"""Columns that a fit stops at, and how the user goes on."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import demur
from demur.errors import InvalidInput
from demur.messages import Caveat
from demur.training.checks.leaks import find_separators
from demur.training.checks.table_warnings import find_cautions
from demur.training.options import FitOptions
from demur.training.preparation import prepare_rows
from tests.tables.generated import inspected_parts, scored_parts

TABLE, RNG = inspected_parts(1000).drop(columns="serial"), np.random.default_rng(1)
CRACK, OK = TABLE.label == "crack", TABLE.label == "ok"
CODES = TABLE.label.map({"ok": 10, "dent": 20, "crack": 30})
LEAKS = {
    "flag": (CRACK & (RNG.random(1000) < 0.3)).astype(int),
    "code": CODES,
    "mistyped code": CODES.mask(RNG.random(1000) < 0.02, 10),
    "many codes": np.where(OK, "none", [f"E{code}" for code in RNG.integers(60, size=1000)]),
    "repair": np.where(CRACK, RNG.random(1000), np.nan),
    "cost of any defect": np.where(OK, 0, RNG.random(1000)),
}
HONEST = {
    "new machine": OK & (RNG.random(1000) < 0.4),
    "strong": CRACK * 4 + RNG.normal(size=1000),
    "grade": (CRACK * 2 + RNG.normal(size=1000)).round(),
    "coarse and strong": (CRACK * 7 + RNG.normal(size=1000)).round(),
    "light": np.where(OK & (RNG.random(1000) < 0.8), 0, RNG.normal(400, 50, 1000)),
}


def cautions(table, **options):
    return find_cautions(*prepare_rows(table, "label", FitOptions(**options)))


@pytest.mark.parametrize("name", LEAKS)
def test_a_fit_stops_at_a_leak_until_it_is_ignored_or_kept(name):
    table = TABLE.assign(**HONEST, **{name: LEAKS[name]})
    with pytest.raises(InvalidInput, match=f"class away: '{name}'. .*--ignore.*--feature"):
        cautions(table)
    assert cautions(table, ignore=(name,)) == []
    [caveat] = cautions(table, features=(name,))
    assert isinstance(caveat, Caveat) and name in caveat


def test_iris_is_no_leak():
    iris = load_iris()
    for labels in (iris.target, iris.target == 0):
        assert cautions(pd.DataFrame(iris.data).assign(label=labels)) == []


def test_a_number_that_parts_the_classes_without_fault_is_a_caveat():
    [caveat] = cautions(TABLE.assign(grade=CODES + RNG.normal(size=1000)))
    assert isinstance(caveat, Caveat) and "'grade'" in caveat


def test_python_is_told_its_own_arguments():
    with pytest.raises(InvalidInput, match=r"`ignore=`.*`features=`"):
        demur.fit(TABLE.assign(code=CODES), "label")


def test_feature_keeps_an_identifier_and_cannot_keep_what_is_ignored():
    table = TABLE.assign(tool_id=RNG.permutation(1000))
    assert "tool_id" not in prepare_rows(table, "label")[0].schema.names
    assert (
        "tool_id" in prepare_rows(table, "label", FitOptions(features=("tool_id",)))[0].schema.names
    )
    with pytest.raises(InvalidInput, match="--feature names 'tool_id'"):
        cautions(table, features=("tool_id",), ignore=("tool_id",))


def test_swapped_scores_stop_a_fit_until_they_are_vouched_for():
    table = scored_parts(600)[0].rename(columns={"ok": "dent", "dent": "ok"})
    with pytest.raises(InvalidInput, match=r"seem swapped.*features='(ok|dent)'"):
        demur.fit(table, "label", scores=True)
    [caveat] = demur.fit(table, "label", scores=True, features="ok").caveats
    assert "seem swapped" in caveat


def test_scores_that_are_never_wrong_are_a_caveat():
    table = scored_parts(900)[0]
    table["label"] = table.drop(columns="label").idxmax(axis=1)
    [caveat] = cautions(table, scores=True)
    assert "If it was trained on" in caveat


def test_a_number_that_all_but_parts_good_from_bad_is_suspect():
    rng = np.random.default_rng(0)
    labels = (rng.random(4000) < 0.2).astype(np.int64)
    x = labels[:, None] + rng.normal(size=(4000, 3)) * [0.18, 0.3, 1.0]
    assert x[labels == 0, 0].max() > x[labels == 1, 0].min()
    assert find_separators(x, labels) == find_separators(-x, labels) == [0]
