"""Values that are declared to mean missing, markers that are not, and 1 and 0 for truth."""

import numpy as np
import pandas as pd
import pytest

from demur.errors import InvalidInput
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.parsing import parse_policy
from demur.tables.labelled.labelling import label_rows
from demur.tables.options import ColumnOptions
from demur.tables.reading.reader import read_table
from demur.tables.schema.classes import match_classes, rows_with_class
from demur.tables.schema.features import Feature, Schema
from demur.tables.schema.missing import MissingValues

DECLARED = MissingValues(("-9999", "9.9E+37", "*", "ND"))
OPTIONS = ColumnOptions(missing=DECLARED.values)
SPELLINGS = [-9999, -9999.0, "-9999.00", "-9.999e3", 9.9e37, float(np.float32(9.9e37)), "*", " nd "]


def parts(rows=200):
    depth = np.random.default_rng(0).normal(size=rows).round(4).astype(object)
    return pd.DataFrame({"depth": depth, "tool": "a", "label": ["ok", "crack"] * (rows // 2)})


@pytest.mark.parametrize("cell", SPELLINGS)
def test_a_declared_value_is_missing_in_a_fit_and_in_a_request(cell):
    table = parts().astype(object)
    table.loc[0, ["depth", "tool"]] = table.loc[1, "label"] = cell
    rows = label_rows(table, "label", OPTIONS, certify=table)
    assert rows.classes == ("crack", "ok")
    assert np.flatnonzero(np.isnan(rows.x).all(axis=1)).tolist() == [0, 199]
    assert np.isnan(rows.x).sum() == 4
    assert np.isnan(rows.schema.encode([cell, "a"])[0]).tolist() == [True, False]
    assert np.isnan(rows.schema.encode([-9998.0, cell])[0]).tolist() == [False, True]
    assert np.flatnonzero(~rows_with_class(table, "label", "it", DECLARED)).tolist() == [1]
    assert table.loc[0, "depth"] == cell


@pytest.mark.parametrize("share", [0.02, 0.3, 0.55, 0.9])
@pytest.mark.parametrize("marker", ["*", "ND"])
def test_a_measurement_with_a_marker_is_refused_until_that_is_declared(marker, share):
    table = parts()
    table.loc[: int(200 * share) - 1, "depth"] = marker
    with pytest.raises(InvalidInput, match="--missing") as refusal:
        label_rows(table, "label")
    assert repr(marker) in str(refusal.value)
    assert np.isnan(label_rows(table, "label", OPTIONS).x[:, 0]).mean() == share


def test_codes_that_recur_beside_a_word_are_categories():
    table = parts().assign(tool=["manual"] * 120 + list(range(20)) * 4)
    assert len(label_rows(table, "label").schema.features[1].categories) == 21


@pytest.mark.parametrize(("classes", "doubted"), [("a*", 1), (["a", "ND"], 1), ("+-", 0)])
def test_a_marker_in_the_target_is_warned_of(classes, doubted):
    warnings = label_rows(parts().assign(label=list(classes) * 100), "label").warnings
    assert sum("--missing" in warning for warning in warnings) == doubted


@pytest.mark.parametrize("names", [("False", "True"), ("0", "1"), ("FALSE", "TRUE")])
@pytest.mark.parametrize("cells", [(0, 1), (0.0, 1.0), ("0", "1.0"), (False, True)])
def test_one_and_zero_match_true_and_false(names, cells):
    schema = Schema((Feature("reworked", "category", names),))
    assert [schema.encode([cell]) for cell in cells] == [([0.0], []), ([1.0], [])]
    assert match_classes(pd.Series(cells), names).tolist() == [0, 1]
    assert [ClassIndex(names).find(str(cell), "class") for cell in cells] == [0, 1]


def test_true_is_not_one_among_other_numbers():
    with pytest.raises(InvalidInput, match="no class 'True'"):
        ClassIndex(["0", "1", "2"]).find("True", "class")


def test_a_policy_may_write_true_for_the_class_true():
    policy = parse_policy({"constraints": [{"rate": "error", "class": True, "max": 0.1}]})
    assert ClassIndex(["FALSE", "TRUE"]).mask(policy.constraints[0].of, "class").tolist() == [0, 1]


def test_a_marker_is_refused_among_decimal_commas_too():
    depth = ["*"] * 120 + [f"0,{k}" for k in range(10, 90)]
    with pytest.raises(InvalidInput, match=r"120 cells have '\*', first in row 2.*--missing"):
        label_rows(parts().assign(depth=depth), "label")


def test_a_declared_marker_does_not_hide_decimal_commas():
    cells = [f"{row},5" if row % 4 == 0 else "*" for row in range(40)]
    content = "depth;label\n" + "".join(f"{cell};ok\n" for cell in cells)
    table = read_table(content.encode(), missing=MissingValues(("*",)))
    assert table["depth"].tolist() == [cell.replace(",", ".") for cell in cells]
