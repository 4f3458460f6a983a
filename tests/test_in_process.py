import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import demur
from tests.lines import IMPOSSIBLE, limits
from tests.servers import forked
from tests.tables.generated import inspected_parts, scored_parts


def test_a_frame_is_fitted_saved_loaded_and_decided_as_the_service_would(tmp_path):
    def typed(table):
        return table.replace("", np.nan).astype({"width": float, "depth": float})

    model = demur.fit(typed(inspected_parts(900)), "label", ignore="serial", members=2)
    assert model.features == ("width", "depth", "shift", "supplier")
    model.save(tmp_path / "parts")
    loaded = demur.load(tmp_path / "parts")
    assert (loaded.id, loaded.classes) == (model.id, ("crack", "dent", "ok"))

    policy = limits(0.04, audit=0)
    rule = loaded.solve(policy)
    new = typed(inspected_parts(200, seed=1)).drop(columns="label").set_axis(range(400, 0, -2))
    decided = rule.decide(new)
    assert decided.index.equals(new.index) and decided["serial"].tolist() == new["serial"].tolist()
    assert decided["hold"].any() and not decided["hold"].all()

    with (
        forked("serve", tmp_path / "parts", "--db", f"sqlite:///{tmp_path}/line.db") as server,
        demur.Client(server.url, trust_env=False) as client,
    ):
        revision = client.put_constraints(rule.policy)
        served = client.predict_batch(new)
    assert revision["result"]["constraints"][0]["bound"] == rule.result.constraints[0].bound
    assert [each["classes"] for each in served] == decided["classes"].tolist()
    assert [each["probabilities"]["ok"] for each in served] == pytest.approx(
        decided["probabilities.ok"].tolist(), abs=1e-6
    )
    for place in range(0, 200, 20):
        assert rule.decide_one(new.iloc[place])["classes"] == served[place]["classes"]


def test_a_row_with_no_values_keeps_its_place(bundle_dir):
    rule = demur.load(bundle_dir).solve(limits(0.1))
    table = pd.DataFrame({"x1": [0.5, None, 2.0], "x2": [1.0, None, 0.0]}, index=list("abc"))
    assert rule.decide(table).index.tolist() == ["a", "b", "c"]
    assert rule.decide(table.iloc[:0]).empty
    assert rule.decide(table)["reason"]["b"] == "novel"
    assert rule.decide_one(np.array([0.5, np.nan])) == rule.decide_one({"x2": pd.NA, "x1": 0.5})


def test_refusals_and_mistakes_are_errors_of_one_family():
    model = demur.fit(scored_parts(600)[0], "label", scores=True)
    assert model.forecast(limits(0.1)).measured_on == "tune"
    with pytest.raises(demur.PolicyRefused) as refused:
        model.solve(limits(0.001))
    assert refused.value.code == "insufficient_data"
    assert model.solve(refused.value.facts["nearest"]).result.measured_on == "certify"
    with pytest.raises(demur.PolicyRefused, match="error"):
        model.solve(IMPOSSIBLE)
    with pytest.raises(demur.InvalidInput, match=r"for 5% write 0\.05"):
        model.solve(limits(5))


def test_a_client_loads_no_numerical_library_and_every_public_name_exists():
    program = "import demur, sys; demur.Client; assert not {'numpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert all(getattr(demur, name) for name in demur.__all__)


def test_rows_of_a_file_that_are_left_out_are_a_warning(bundle_dir, tmp_path):
    (path := tmp_path / "parts.csv").write_text("part,x1,x2\nUSL,3,3\nP1,0.5,1\nP2,2,0\n")
    with pytest.warns(UserWarning, match=r"row 2 \('USL'\)"):
        decisions = demur.load(bundle_dir).solve(limits(0.1)).decide(path)
    assert decisions.index.tolist() == [3, 4]
