import math

import pytest

from demur.errors import InvalidInput
from demur.tables.schema.features import Feature, Schema
from demur.tables.schema.missing import MissingValues

SCHEMA = Schema(
    (Feature("width", "number"), Feature("line", "category", ("a", "7", "True", "NA"))), ("serial",)
)


@pytest.mark.parametrize(
    "features",
    [
        {"width": 3.0, "line": "7"},
        {"line": 7, "width": 3},
        {"width": " 3.0", "line": 7.0, "serial": ["anything"]},
        [3, "7"],
    ],
)
def test_every_way_to_write_a_row_gives_the_same_row(features):
    assert SCHEMA.encode(features) == ([3.0, 1.0], [])


@pytest.mark.parametrize("missing", [None, "", math.nan])
def test_missing_values_are_nan(missing):
    row, warnings = SCHEMA.encode([missing, missing])
    assert all(map(math.isnan, row))
    assert not warnings


def test_na_is_a_missing_number_but_may_be_a_category():
    (width, line), _ = SCHEMA.encode(["NA", "NA"])
    assert math.isnan(width)
    assert line == 3


def test_a_json_boolean_finds_its_category():
    assert SCHEMA.encode([0, True]) == ([0.0, 2.0], [])


def test_an_unseen_category_is_missing_with_a_warning():
    row, (warning,) = SCHEMA.encode([1, "z"])
    assert math.isnan(row[1])
    assert "'line'" in warning
    assert "'z'" in warning


@pytest.mark.parametrize(
    ("features", "field"),
    [
        ({"width": 1}, "features.line"),
        ({"width": 1, "line": "a", "depth": 2}, "features.depth"),
        ([1], "features"),
        ("1a", "features"),
        (None, "features"),
        ([1, ["a"]], "features.line"),
        *(
            ([bad, "a"], "features.width")
            for bad in ("wide", "1_0", "inf", math.inf, True, [1], 10**400)
        ),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_row_names_its_field(features, field):
    with pytest.raises(InvalidInput) as refusal:
        SCHEMA.encode(features)
    assert refusal.value.facts["field"] == field


def test_a_misspelt_name_is_shown_beside_the_right_one():
    with pytest.raises(InvalidInput, match=r"'width'.*'widht'"):
        SCHEMA.encode({"widht": 1, "line": "a"})


def test_decode_undoes_encode():
    values = {"width": None, "line": "True"}
    assert SCHEMA.decode(SCHEMA.encode(values)[0]) == values


@pytest.mark.parametrize("features", ["ab", None, 7])
def test_what_is_no_row_is_never_a_plain_one(features):
    schema = Schema((Feature("x", "category", ("a",)), Feature("y", "category", ("b",))))
    assert schema.encode_plain(["a", "b"]) == [0, 0]
    assert schema.encode_plain(features) is None


NUMBERS = Schema((Feature("x", "number"), Feature("y", "number")), missing=MissingValues(("-99",)))


def test_many_rows_of_numbers_are_encoded_as_each_would_be():
    rows = [[1, 2.5], {"y": -0.0, "x": 2**60}, (1e308, 1e308)]
    assert NUMBERS.encode_numbers(rows).tolist() == [NUMBERS.encode(row)[0] for row in rows]
    assert SCHEMA.encode_numbers([[3.0, 7]]) is None


@pytest.mark.parametrize(
    "row",
    [
        *([1, odd] for odd in (True, "2", None, [2], math.inf, math.nan, 10**400, -99)),
        [1],
        {"x": 1, "z": 2},
        {"x": 1, "y": 2, "z": 3},
    ],
)
def test_one_odd_row_keeps_all_from_being_encoded_at_once(row):
    assert NUMBERS.encode_numbers([[1, 2], row]) is None
