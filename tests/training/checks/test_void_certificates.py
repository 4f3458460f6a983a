"""Leaks, copies, lots and times in their less tidy forms, and the ordinary tables beside them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from demur.errors import InvalidInput
from demur.messages import Caveat
from demur.model.bundle.card import card_to_store
from demur.tables.reading.notices import Notices
from demur.tables.schema.times import find_time_column, read_times
from demur.training.checks.table_warnings import find_cautions
from demur.training.options import FitOptions
from demur.training.preparation import prepare_rows

ROWS, GAUGES, CLASSES = 1500, ["a", "b", "c", "d"], np.array(["ok", "dent", "crack"])
HOURS = pd.date_range("2026-01-01", periods=ROWS, freq="2h")


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def parts(rng, rows=ROWS, shares=(0.85, 0.1, 0.05)):
    labels = rng.choice(3, rows, p=shares)
    x = 10 + rng.normal(size=(rows, len(GAUGES))) + np.outer(labels, [1.2, 0, 0, 0])
    return pd.DataFrame(x.round(3), columns=GAUGES).assign(label=CLASSES[labels])


def prepare(table, certify=None, **options):
    rows, split = prepare_rows(table, "label", FitOptions(**options), certify=certify)
    return split, [each for each in find_cautions(rows, split) if isinstance(each, Caveat)]


def share_seen(split, units):
    return np.isin(units[split.certify], units[split.fitted]).mean()


@pytest.mark.parametrize("name", ["flag", "code", "repair", "skipped"])
def test_a_fit_stops_at_a_leak_that_is_sometimes_wrong(rng, name):
    table, slips = parts(rng), rng.random(ROWS) < 0.02
    is_marked = (table.label != "ok") ^ slips
    leaks = {
        "flag": is_marked.astype(int),
        "code": np.where(slips, rng.choice(CLASSES, ROWS), table.label),
        "repair": np.where(is_marked, rng.random(ROWS), np.nan),
        "skipped": np.where(is_marked, np.nan, rng.random(ROWS)),
    }
    with pytest.raises(InvalidInput, match=f"class away: '{name}'"):
        prepare(table.assign(**{name: leaks[name]}))


def test_bins_that_part_good_from_bad_are_a_caveat(rng):
    table = parts(rng)
    bins = np.where(table.label == "ok", rng.integers(1, 4, ROWS), rng.integers(5, 12, ROWS))
    [caveat] = prepare(table.assign(bin=bins))[1]
    assert "'bin'" in caveat


def test_copies_with_their_own_serial_and_cycle_time_stay_together(rng):
    ids = rng.permutation(ROWS) // 3
    table = parts(rng).iloc[ids].reset_index(drop=True)
    table = table.assign(sn=rng.permutation(10 * ROWS)[:ROWS], cycle=rng.random(ROWS))
    split, _ = prepare(table)
    assert share_seen(split, ids) == 0 and len(set(ids[split.certify])) == len(split.certify)


@pytest.mark.parametrize("recipes", [10, 400])
def test_parts_of_one_recipe_are_no_copies(rng, recipes):
    table = parts(rng)
    table[GAUGES[1:]] = rng.random((recipes, 3))[rng.integers(recipes, size=ROWS)]
    assert len(prepare(table)[0].kept) == ROWS


def test_rare_bad_parts_that_were_measured_again_stay_together(rng):
    table = parts(rng, 3000, (0.99, 0.01, 0))
    ids = rng.permutation(np.repeat(table.index, np.where(table.label == "ok", 1, 3)))
    table = table.iloc[ids].reset_index(drop=True)
    table[GAUGES] += rng.normal(0, 0.01, (len(ids), len(GAUGES)))
    assert share_seen(prepare(table)[0], ids) == 0


def test_the_small_leaves_of_a_tree_are_no_copies():
    for rng in map(np.random.default_rng, range(5)):
        known, new = parts(rng), parts(rng, 1000)
        tree = DecisionTreeClassifier(max_leaf_nodes=10, min_samples_leaf=30, random_state=0)
        scores = tree.fit(known[GAUGES], known.label).predict_proba(new[GAUGES])
        table = pd.DataFrame(scores, columns=tree.classes_).assign(label=new.label)
        assert len(prepare(table, scores=True)[0].kept) == len(new)


def lots_of(rng):
    table, lots = parts(rng), rng.integers(60, size=ROWS)
    table[GAUGES] += rng.normal(size=(60, len(GAUGES)))[lots]
    return table.assign(lot=[f"{lot:03}A" for lot in lots]), lots


def test_lots_in_both_files_are_a_caveat_without_group(rng):
    table, lots = lots_of(rng)
    [caveat] = prepare(table[:1000], table[1000:], ignore=("lot",))[1]
    assert "'lot'" in caveat and "--group" in caveat
    assert prepare(table[lots < 40], table[lots >= 40], ignore=("lot",))[1] == []


def test_a_lot_is_known_in_the_other_files_spelling(rng):
    table, lots = lots_of(rng)
    certify = table[1000:].assign(lot=table.lot.str.lower().str.lstrip("0"))
    assert share_seen(prepare(table[:1000], certify, group="lot")[0], lots) == 0


@pytest.mark.parametrize(
    "form",
    ["%Y%m%d_%H%M%S", "%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%a %b %d %H:%M:%S %Y", "%F %T CET"],
)
def test_the_stamps_of_loggers_are_times(form):
    table = pd.DataFrame({"start_time": HOURS[::15].strftime(form)})
    assert find_time_column(table) == "start_time"
    assert (np.diff(read_times(table.start_time)) > 0).all()


@pytest.mark.parametrize("name", ["stamp_force", "update_count", "validated_rpm"])
def test_a_measurement_in_the_range_of_dates_is_no_time(rng, name):
    assert find_time_column(pd.DataFrame({name: rng.normal(45_000, 900, 100)})) is None


def test_a_date_of_something_else_does_not_hide_a_drift(rng):
    table = parts(rng).assign(calibrated=rng.choice(["2025-01-03", "2025-02-05"], ROWS))
    table["a"] -= np.linspace(0, 1, ROWS)
    [caveat] = prepare(table)[1]
    assert "change along the table" in caveat
    split, _ = prepare(table.assign(made=HOURS.astype(str)))
    assert split.certify.min() >= 0.7 * ROWS


def test_a_card_names_no_cell_of_a_doubtful_row():
    notices = Notices()
    notices.add("doubtful", 7, ["Max", "1.5"])
    [warning] = card_to_store({"warnings": notices.messages()})["warnings"]
    assert "row 7." in warning and "Max" not in warning
