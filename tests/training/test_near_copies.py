"""One part, measured several times, on both sides of the split."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from demur.training.cautions import find_cautions
from demur.training.options import FitOptions
from demur.training.preparation import prepare_rows


def measured(columns, times=1, noise=0.0, rows=1800, classes=2):
    rng = np.random.default_rng(0)
    part = np.repeat(np.arange(rows // times), times)
    x = rng.normal(size=(rows // times, columns))
    labels = pd.qcut(x[:, 0] + rng.normal(size=len(x)), classes, labels=False)
    table = pd.DataFrame(x[part] + noise * rng.normal(size=(rows, columns)))
    return table.assign(label=labels[part]), part


def warning(table, certify=None, **options):
    cautions = find_cautions(*prepare_rows(table, "label", FitOptions(**options), certify=certify))
    return "".join(each for each in cautions if "near-copies" in each)


@pytest.mark.parametrize(
    ("columns", "times", "noise"),
    [(2, 6, 0.005), (2, 20, 0.02), (4, 6, 0.05), (10, 2, 0.05), (10, 6, 0.2), (200, 6, 0.3)],
)
def test_repeated_measurements_are_warned_of_unless_grouped_by_part(columns, times, noise):
    table, part = measured(columns, times, noise)
    assert "--group" in warning(table)
    assert warning(table.assign(part=part), group="part") == ""


def test_lots_that_split_a_part_do_not_silence_the_warning():
    table = measured(8, 6, 0.05)[0]
    assert "all the rows of a part" in warning(table.assign(day=table.index % 30), group="day")


def test_a_certify_file_is_judged_by_its_own_parts():
    table = measured(8, 6, 0.05)[0]
    assert "one file" in warning(table[table.index % 6 > 0], certify=table[::6])
    assert warning(table[:1200], certify=table[1200:]) == ""


def test_a_grouped_fit_is_not_told_to_name_its_lots():
    table = measured(8, 6, 0.05)[0].assign(day=np.arange(1800) % 30)
    found = warning(table[table.index % 6 > 0], certify=table[::6], group="day")
    assert "one file" in found and "name the column" not in found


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
    "tight classes": tight_classes,
    "iris": lambda: bundled(load_iris),
    "wine": lambda: bundled(load_wine),
    "digits": lambda: bundled(load_digits),
    "cancer": lambda: bundled(load_breast_cancer),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_table_is_not_warned_of(name):
    assert warning(ORDINARY[name]()) == ""
