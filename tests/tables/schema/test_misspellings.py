import pytest

from demur.tables.schema.misspellings import name_meant

KNOWN = ["ok", "crack", "dust", "burn mark", "type 1", "grade A", "rayé", "7", "class ii", "w1"]


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        ("ok", ["OK", "okk", "o k"]),
        ("crack", ["Crack", "crak", "cracks", "carck", "rcack", "rack", "crock"]),
        ("burn mark", ["Burn  Mark", "burnmark", "burn-mark", "burn_mark", "brun mark"]),
        ("type 1", ["type1", "Type-1", "tpye 1"]),
        ("rayé", ["raye"]),
        ("7", ["7.0"]),
        (None, ["nok", "ko", "rust", "type 2", "type 11", "grade B", "grade A-", "class iii"]),
        (None, ["77", "-7", "w4", "burn", "deep crack", "flow mark"]),
    ],
)
def test_a_slip_is_told_from_a_name_of_its_own(meant, spellings):
    assert {each: name_meant(each, KNOWN) for each in spellings} == dict.fromkeys(spellings, meant)
