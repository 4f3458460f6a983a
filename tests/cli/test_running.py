"""What is said of a running limit where no service keeps its account."""

import json
from pathlib import Path

import pytest

from demur import load
from demur.demos import three_classes
from tests.lines import ROW, limits

RUNNING = limits(0.05, guarantee="running", audit=0.1)


def test_solve_and_predict_give_the_allowance_and_promise_nothing(demur, bundle_dir):
    Path("running.json").write_text(json.dumps(RUNNING))
    three_classes.sample(20).to_csv("parts.csv", index=False)
    _, printed, solving = demur("solve", bundle_dir, "--constraints", "running.json")
    [stated] = json.loads(printed)["result"]["constraints"]
    status, _, deciding = demur(
        "predict", bundle_dir, "parts.csv", "--constraints", "running.json", "--out", "out.csv"
    )
    assert status == 0
    for messages in (solving, deciding):
        assert f"allowance of {stated['allowance']:.0f} faults" in messages
        assert f"{stated['allowance_parts']:,} parts. Only the service keeps" in messages


def test_a_rule_in_a_notebook_warns_as_it_decides(bundle_dir):
    rule = load(bundle_dir).solve(RUNNING)
    with pytest.warns(UserWarning, match="Only the service keeps its account") as caught:
        rule.decide(three_classes.sample(5))
        rule.decide_one(ROW["features"])
    assert [each.filename for each in caught] == [__file__] * 2
