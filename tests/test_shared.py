"""The suite's own sharing: a fault here would have tests pass on a stale or half-made model."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from tests.shared import fit_key, fit_sources, made_once


def test_of_many_who_ask_at_once_one_makes_it_and_all_see_it_whole(tmp_path):
    makers = []

    def make(folder):
        makers.append(folder)
        for number in range(50):
            (folder / str(number)).touch()

    def count_files(_):
        return len(list(made_once(tmp_path / "thing", make).iterdir()))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(count_files, range(8))) == [50] * 8
    assert len(makers) == 1


def test_a_failed_try_is_not_kept(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise OSError

    with pytest.raises(OSError):
        made_once(tmp_path / "thing", fail)
    folder = made_once(tmp_path / "thing", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_other_rows_options_or_code_give_another_model():
    table = pd.DataFrame({"x": [0.1, 0.2]})
    fits = [(table, {}, "a"), (table + 1e-15, {}, "a"), (table.astype(str), {}, "a")]
    fits += [(table, {"seed": 1}, "a"), (table, {}, "b")]
    assert len({fit_key(*fit) for fit in fits}) == len(fits)


def test_the_code_of_a_fit_includes_what_it_imports_late_or_indirectly():
    assert {"networks.py", "boosting.py", "arrays.py"} <= {path.name for path in fit_sources()}
