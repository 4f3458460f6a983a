"""Tables that drift are certified on their latest rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

import demur
from demur.errors import InvalidInput
from demur.messages import Caveat
from demur.training.checks.table_warnings import find_cautions
from demur.training.options import FitOptions
from demur.training.preparation import prepare_rows

ROWS = 2000


def made(creep=0.0, cracks=0.3, rows=ROWS, seed=0):
    """Shuffled, with the index as the order of time. The gauge ends `creep` deviations low."""
    rng = np.random.default_rng(seed)
    crack = rng.random(rows) < cracks
    table = pd.DataFrame(
        {
            "made": pd.date_range("2026-03-01", periods=rows, freq="37min").strftime(
                "%d.%m.%Y %H:%M"
            ),
            "depth": rng.normal(3.0 * crack - np.linspace(0, creep, rows)),
            "label": np.where(crack, "crack", "ok"),
        }
    )
    return table.sample(frac=1, random_state=seed)


def ages(table, certify=None, **options):
    rows, split = prepare_rows(table, "label", FitOptions(**options), certify=certify)
    caveats = [each for each in find_cautions(rows, split) if isinstance(each, Caveat)]
    return split, table.index.to_numpy(), " ".join(caveats)


@pytest.mark.parametrize("drift", [{"creep": 0.6}, {"cracks": np.linspace(0.15, 0.4, ROWS)}])
def test_a_time_column_that_shows_drift_puts_the_latest_rows_last(drift):
    split, age, caveat = ages(made(**drift))
    assert sorted(age[split.train]) == list(range(1400))
    assert split.sizes == {"train": 1400, "tune": 200, "certify": 400}
    assert age[split.tune].mean() == pytest.approx(age[split.certify].mean(), abs=40)
    assert "drifts with 'made'" in caveat and not split.is_stratified


def test_a_steady_table_is_split_as_if_it_had_no_times_unless_they_are_named():
    table = made()
    split, age, caveat = ages(table)
    assert np.array_equal(split.certify, ages(table.drop(columns="made"))[0].certify) and not caveat
    split, age, caveat = ages(table, time="made")
    assert age[split.certify].min() == 1500 and not caveat


def test_drift_in_the_last_rows_alone_is_seen():
    table = made()
    table.loc[table.index >= 1700, "depth"] -= 0.7
    assert ages(table)[0].is_latest


def test_serial_numbers_serve_as_times_and_are_no_feature():
    table = made().drop(columns="made").assign(run=lambda table: 7 * table.index + 3)
    rows, split = prepare_rows(table, "label", FitOptions(time="run"))
    assert rows.schema.names == ("depth",) and table.index[split.certify].min() == 1500


def test_a_cell_that_is_no_time_is_refused():
    table = made().sort_index()
    table.loc[5, "made"] = "yesterday"
    with pytest.raises(InvalidInput, match="'yesterday' in row 7"):
        ages(table, time="made")


def test_the_latest_lots_certify_whole():
    table = made(creep=1.0).assign(lot=lambda table: table.index // 10)
    split, age, _ = ages(table, group="lot")
    assert age[split.certify].min() >= 1400
    assert set(np.unique(age[split.certify] // 10, return_counts=True)[1]) == {10}


def test_a_class_that_came_late_is_still_learned_and_tested():
    table = made(creep=1.0)
    table.loc[(table.index >= 1600) & (table.index % 10 == 0), "label"] = "burn"
    split, age, caveat = ages(table)
    burns = [age[rows][table.label.iloc[rows] == "burn"] for rows in (split.train, split.certify)]
    assert burns[0].max() < burns[1].min() and "of each class" in caveat


def test_a_cross_validated_limit_is_tested_on_the_latest_rows_alone():
    table = made(creep=0.6)
    crack = expit(3 * table.pop("depth") - 4.5)
    model = demur.fit(table.assign(crack=crack, ok=1 - crack), "label", scores=True, folds=3)
    policy = {"constraints": [{"rate": "error", "max": 0.2}], "guarantee": "cross-validated"}
    assert model.solve(policy).result.constraints[0].rows == 520
    first, last = (
        each.assign(crack=crack, ok=1 - crack)
        for each in (table[table.index < 1500], table[table.index >= 1500])
    )
    model = demur.fit(first, "label", scores=True, folds=3, certify=last)
    assert model.solve(policy).result.constraints[0].rows == 500
    assert not len(ages(made(), folds=3, time="made")[0].certify)


def test_drift_along_a_table_with_no_times_is_a_caveat_unless_it_is_sorted_by_class():
    table = made(creep=0.6).sort_index().drop(columns="made")
    assert "--time" in ages(table)[2]
    assert not ages(table.sort_values(["label", "depth"]))[2]
    assert not ages(made().sort_index().drop(columns="made"))[2]


def test_a_limit_holds_for_the_latest_parts_of_a_creeping_gauge():
    """Split at random, most such certificates are broken."""
    limit = {"rate": "confusion", "class": "crack", "as": "ok", "max": 0.05}
    grid, rates = np.linspace(-3, 4, 701), []

    def scored(depth):
        return pd.DataFrame({"crack": expit(3 * depth - 4.5), "ok": expit(4.5 - 3 * depth)})

    for seed in range(4):
        table = made(creep=1.0, rows=4000, seed=seed)
        table = scored(table.pop("depth")).join(table)
        rule = demur.fit(table, "label", scores=True).solve({"constraints": [limit]})
        passes = (rule.decide(scored(grid))["label"] == "ok").to_numpy()
        rates.append(norm.cdf(grid[passes].max(), 3 - np.linspace(0.6, 1, 50)).mean())
    assert max(rates) <= 0.05
