"""Options as data in messages."""

import pickle

import pandas as pd
import pytest

import demur
from demur.errors import InvalidInput
from demur.messages import advice, option


def in_capitals(named):
    return named.name.upper() if named.name != "sheet" else None


def test_options_are_flags_until_an_interface_spells_them():
    error = InvalidInput("Give " + option("keep_case") + " or " + option("decimal", "comma") + ".")
    assert error.detail == str(error) == "Give --keep-case or --decimal comma."
    error.spell_options(in_capitals)
    assert error.detail == str(error) == "Give KEEP_CASE or DECIMAL."


def test_text_is_never_taken_for_an_option():
    cell = "--group {group} %s \0"
    assert (cell + option("group")).spell(in_capitals) == cell + "GROUP"


def test_advice_is_given_only_where_all_its_options_exist():
    assert advice("Give " + option("group"), "No.").spell(in_capitals) == "Give GROUP"
    assert advice(option("group") + option("sheet"), "No.").spell(in_capitals) == "No."


def test_options_survive_wrapping_and_pickling():
    inner = InvalidInput(advice("give " + option("group") + "."), field="lot")
    error = pickle.loads(pickle.dumps(InvalidInput("Row 3: " + inner.message, **inner.facts)))
    assert (error.detail, error.facts) == ("Row 3: give --group.", {"field": "lot"})
    error.spell_options(in_capitals)
    assert error.detail == "Row 3: give GROUP."


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"categories": "--x", "numbers": "--x"}, "'--x' is named by both `categories=` and"),
        ({"ignore": "--x"}, "To keep it, name it with `categories=`."),
        ({"reject_cost": 2}, "`reject_cost=` is a share"),
    ],
)
def test_fit_names_its_own_arguments(arguments, expected):
    table = pd.DataFrame({"--x": [1, 2], "day": ["2026-03-01", "2026-03-02"], "y": ["a", "b"]})
    with pytest.raises(InvalidInput) as caught:
        demur.fit(table, "y", **arguments)
    assert expected in str(caught.value)


def test_fit_advises_no_option_that_it_lacks(tmp_path):
    (tmp_path / "parts.csv").write_bytes(b"x,y\n\xe9,a\n")
    with pytest.raises(InvalidInput, match=r"Save it as UTF-8\.$"):
        demur.fit(tmp_path / "parts.csv", "y")
