"""Wild cells move nothing that is fitted and are named. Honest tails are left as they are."""

import numpy as np
import pandas as pd
import pytest

import demur
from demur.training.preparation import prepare_rows
from demur.training.sources.densities import fit_densities
from demur.training.sources.scaling import fit_scaler

ROWS = 900


def parts():
    rng = np.random.default_rng(0)
    crack = rng.random(ROWS) < 0.3
    return pd.DataFrame(
        {
            "width": rng.normal(2, 0.2, ROWS),
            "depth": rng.normal(0.2 + 0.3 * crack, 0.05),
            "label": np.where(crack, "crack", "ok"),
        }
    )


def warnings_of(table):
    return prepare_rows(table, "label")[0].warnings


def mostly_zero(rng):
    return rng.lognormal(5, 1, ROWS) * (rng.random(ROWS) < 0.08)


@pytest.mark.parametrize(
    "cells", [[9.9e37], [-9999.0] * 90, [-9999.0, 777.0, 9.9e37, -1234.5] * 20, [1e100, -1e100]]
)
@pytest.mark.parametrize(
    "draw", [lambda rng: rng.normal(size=ROWS), lambda rng: mostly_zero(rng) / 1e3]
)
def test_wild_cells_do_not_move_the_scaling(draw, cells):
    clean = draw(np.random.default_rng(1))
    scaler = fit_scaler(np.append(clean, cells)[:, None])
    assert (scaler.center[0], scaler.scale[0]) == pytest.approx((clean.mean(), clean.std()))


def test_a_usual_code_is_wild_nearer_in_and_beside_a_constant():
    x = np.column_stack([np.random.default_rng(1).normal(200, 20, ROWS), np.full(ROWS, 0.0002)])
    x[:45] = -999
    scaler = fit_scaler(x)
    assert scaler.scale.tolist() == [pytest.approx(x[45:, 0].std()), 1.0]
    assert scaler.center[1] == 0.0002


@pytest.mark.parametrize(
    "draw",
    [
        mostly_zero,
        lambda rng: rng.lognormal(0, 1.5, ROWS),
        lambda rng: rng.standard_t(3, ROWS),
        lambda rng: 5000.0 * (rng.random(ROWS) < 0.02),
        lambda rng: rng.normal(1e4 * (rng.random(ROWS) < 0.1), 1),
        lambda rng: rng.integers(900, 1100, ROWS).astype(float),
    ],
)
def test_honest_columns_keep_their_scaling_and_get_no_warning(draw):
    for seed in range(5):
        values = draw(np.random.default_rng(seed))
        assert fit_scaler(values[:, None]).scale[0] == pytest.approx(values.std())
        assert warnings_of(parts().assign(gain=values)) == ()


def test_wild_cells_are_named_in_whichever_split_they_fall():
    split = prepare_rows(parts(), "label")[1]
    for place in (split.train[0], split.tune[0], split.certify[0]):
        table = parts()
        table.loc[place, "depth"] = 9.9e37
        [warning] = warnings_of(table)
        assert f"'depth' has values far from all its others: 9.9e+37 in row {place + 2}." in warning
        assert "--missing" in warning


def test_a_code_that_fills_most_of_a_column_is_named_but_is_ordinary():
    table = parts()
    table.loc[100:, "width"] = 999
    [warning] = warnings_of(table)
    assert "999 in 800 cells, first in row 102. The model takes them for measurements" in warning
    assert fit_scaler(table[["width"]].to_numpy()).scale[0] > 100


def test_many_faulty_or_constant_columns_give_few_warnings():
    table = parts()
    for k in range(20):
        table[f"wild{k}"] = table["width"].mask(table.index == k, -9999)
        table[f"still{k}"] = 1.5
    assert len(warnings_of(table)) == 7


def test_a_constant_column_is_named():
    [warning] = warnings_of(parts().assign(gap=0.0002))
    assert "'gap' is constant in the train rows, at 0.0002" in warning


def test_wild_rows_capture_no_axis_or_component_even_if_they_are_a_whole_class():
    z, labels = np.random.default_rng(0).normal(size=(300, 40)), np.arange(300) // 140
    z[::10, 0] = z[labels == 2, 1] = -1e5
    rows, shares = (z, labels), np.bincount(labels) / 300
    found = fit_densities(rows, rows, np.ones(40, bool), shares, 0, lambda done: None)
    assert found.projection.variances.max() < 3
    assert np.abs(found.mixtures.means).max() < 3


def dirty_parts():
    table = parts()
    table.loc[::12, "depth"] = -9999
    table.loc[5, "depth"] = 9.9e37
    return table


def test_wild_cells_cost_no_accuracy_and_do_not_widen_the_gate():
    model = demur.fit(dirty_parts(), "label", members=1)
    assert "-9999 in 75 cells, first in row 2; 9.9e+37 in row 7." in model.warnings[0]
    rule = model.solve({"costs": {"reject": 0.4}, "constraints": []})
    decided = rule.decide(parts())
    assert (decided["label"] == parts()["label"]).mean() > 0.96
    probes = rule.decide(pd.DataFrame({"width": 2.0, "depth": [5, -3, -500, -9999, 9.9e37]}))
    assert (probes["reason"] == "novel").all()
    assert probes["hold"].all()


@pytest.mark.usefixtures("short_training")
def test_a_bundle_keeps_the_values_that_were_declared(tmp_path):
    demur.fit(dirty_parts(), "label", missing=[-9999, "9.9E+37", "ND"], members=1).save(tmp_path)
    model = demur.load(tmp_path)
    assert (model.describe()["missing"], model.warnings) == (["-9999", "9.9E+37", "ND"], ())
    rule = model.solve({"costs": {"reject": 0.4}, "constraints": []})
    answers = [rule.decide_one([2.0, cell]) for cell in (None, -9999, np.float32(9.9e37), "nd")]
    assert answers == answers[:1] * 4
