"""One part, measured several times, on both sides of the split."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from demur.demos import inspection
from demur.training.checks.table_warnings import find_cautions
from demur.training.options import FitOptions
from demur.training.preparation import prepare_rows


def measured(columns, times=1, noise=0.0, rows=1800, classes=2):
    rng = np.random.default_rng(0)
    part = np.repeat(np.arange(rows // times), times)
    x = rng.normal(size=(rows // times, columns))
    labels = pd.qcut(x[:, 0] + rng.normal(size=len(x)), classes, labels=False)
    table = pd.DataFrame(x[part] + noise * rng.normal(size=(rows, columns)))
    return table.assign(label=labels[part]), part


def prepared(table, certify=None, **options):
    return prepare_rows(table, "label", FitOptions(**options), certify=certify)


def warning(table, **options):
    return "".join(each for each in find_cautions(*prepared(table, **options)) if "near-" in each)


def assert_apart(split, part):
    """The search may miss a few."""
    held_out = part[split.certify]
    assert np.isin(held_out, part[split.fitted]).mean() < 0.03
    assert len(set(held_out)) > 0.97 * len(held_out) > 0.1 * len(set(part))


@pytest.mark.parametrize(
    ("columns", "times", "noise"),
    [(2, 6, 0.005), (2, 20, 0.02), (4, 6, 0.05), (10, 2, 0.05), (10, 6, 0.2), (200, 6, 0.3)],
)
def test_repeated_measurements_stay_together_and_count_once(columns, times, noise):
    table, part = measured(columns, times, noise)
    assert_apart(prepared(table)[1], part)
    assert "--group" in warning(table)
    assert warning(table.assign(part=part), group="part") == ""


def test_a_part_stays_in_one_of_the_lots_that_split_it():
    table, part = measured(8, 6, 0.05)
    assert_apart(prepared(table.assign(day=table.index % 30), group="day")[1], part)


def test_a_certify_file_shares_no_part_with_the_table():
    table, part = measured(8, 6, 0.05)
    is_first = table.index % 6 == 0
    _, split = prepared(table[~is_first], certify=table[is_first])
    assert_apart(split, np.append(part[~is_first], part[is_first]))
    assert_apart(prepared(table[:1200], certify=table[1200:])[1], part)


def test_folds_share_no_part():
    table, part = measured(8, 6, 0.05)
    for fold in prepared(table, folds=3)[1].folds:
        assert_apart(fold, part)


def test_copies_are_found_beside_coarse_columns_units_and_gaps():
    table, part = measured(8, 6, 0.03)
    table[1] *= 1e6
    table.loc[::50, 2] = np.nan
    assert warning(table.round(2).assign(flag=table.index % 2, line=np.array([*"abc"])[part % 3]))


def bundled(load):
    data = load()
    return pd.DataFrame(data.data).assign(label=data.target)


def tight_classes():
    table, part = measured(8, 30, 0.01)
    return table.assign(label=part)


ORDINARY = {
    "one column": lambda: measured(1, rows=6000)[0],
    "dense": lambda: measured(2, rows=6000)[0],
    "rounded": lambda: measured(2, rows=6000)[0].round(1),
    "integers": lambda: (measured(4)[0] * 5).round(),
    "skewed": lambda: np.exp(3 * measured(3)[0]),
    "mostly zero": lambda: measured(5)[0].clip(lower=0),
    "categories": lambda: measured(6)[0].round().map(lambda cell: f"kind {cell}"),
    "exact copies": lambda: measured(8, 6)[0],
    "small classes": lambda: inspection.sample(300),
    "tight classes": tight_classes,
    "iris": lambda: bundled(load_iris),
    "wine": lambda: bundled(load_wine),
    "digits": lambda: bundled(load_digits),
    "cancer": lambda: bundled(load_breast_cancer),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_table_is_not_warned_of(name):
    assert warning(ORDINARY[name]()) == ""
