import pytest

from demur.tables.cells import Names, quote


@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: (v,), lambda v: {"k": v}])
def test_a_value_of_any_depth_is_quoted_briefly(wrap):
    value = 1
    for _ in range(10_000):
        value = wrap(value)
    assert "..." in quote(value)
    assert len(quote(value)) <= 80


def test_a_long_value_is_cut_and_a_short_one_is_whole():
    assert len(quote("x" * 500)) <= 80
    assert len(quote(10**5000)) <= 80
    assert quote("a name of more than thirty characters\n") == (
        "'a name of more than thirty characters\\n'"
    )


def test_another_spelling_finds_a_name_only_if_it_fits_one():
    names = Names(["Width", "ab", "AB", "7"])
    assert [*map(names.find, ["WIDTH", "ab", "Ab", "7.0", "07"])] == [
        "Width",
        "ab",
        None,
        "7",
        None,
    ]
