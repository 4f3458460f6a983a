"""The manual's examples work. Each page starts from the folder that the walk-through leaves."""

import re
import shutil
import sqlite3
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

import demur
from demur.model.bundle.storage import load_bundle
from demur.rules.policy.constraint import Constraint
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.solver import solve_policy
from tests.docs.pages import DOCS, PAGES, ROOT, blocks, each_page, prose
from tests.docs.reader import reading_in
from tests.shared import made_once
from tests.tables.generated import scored_parts

pytestmark = pytest.mark.slow

WALKTHROUGH = DOCS / "walkthrough.md"
MADE = re.findall(r"^demur (?:sample|fit|report) .*", WALKTHROUGH.read_text(), re.MULTILINE)


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"The examples need {' and '.join(missing)}.")


@pytest.fixture(scope="module")
def walked(run_folder):
    """The folder that the walk-through leaves. Copy it before changing it."""
    need("bash", "curl")

    def walk(folder):
        with reading_in(folder) as reader:
            reader.follow(WALKTHROUGH)

    return made_once(run_folder / "walkthrough", walk)


def audit_some_parts(reader):
    """Their classes are in inspected.csv, with those of the walk-through's two."""
    parts = pd.read_csv("march.csv").head(1500)
    with demur.Client(reader.server().url, trust_env=False) as line:
        line.put_constraints({"constraints": [{"rate": "error", "max": 0.05}], "audit": 1})
        line.predict_batch(parts[["serial", "width", "depth"]])
    classes = pd.Series(["ok", "crack", *parts["label"]], range(1, len(parts) + 3), name="class")
    classes.to_csv("inspected.csv", index_label="id")


def audit_and_answer_some_parts(reader):
    audit_some_parts(reader)
    with demur.Client(reader.server().url, trust_env=False) as line:
        line.record_outcomes(pd.read_csv("inspected.csv", index_col="id")["class"].to_dict())


# What a page takes its reader to have.
PREMISES = {
    "recalibrating.md": audit_and_answer_some_parts,
    "report.md": audit_and_answer_some_parts,
    "reviews.md": audit_some_parts,
    "operations.md": lambda _: need("sqlite3"),
    "scores.md": lambda _: scored_parts()[0].to_csv("scores.csv", index=False),
}


def test_the_walkthrough_ends_in_the_escapes_that_it_tells_of(walked):
    report = (walked / "march.html").read_text()
    cracks = re.search(r'<th scope="row".*?crack.*?</tr>', report, re.DOTALL)[0]
    _, _, as_ok, _, _, _, rows, _, _ = re.findall(r"<td.*?>(.*?)</td>", cracks)
    told = re.search(rf"(\d+) of these {rows} cracks pass as ok", prose(WALKTHROUGH))
    assert int(as_ok) == pytest.approx(int(told[1]), abs=1)  # Another processor fits otherwise.


@each_page([p for p in PAGES if p != WALKTHROUGH and any(block.runs for block in blocks(p))])
def test_the_commands_and_programs_run(page, walked, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    work = shutil.copytree(walked, tmp_path / "work", ignore=shutil.ignore_patterns(".demur.db-*"))
    with closing(sqlite3.connect(work / "demur.db")) as copy, copy:
        copy.execute("UPDATE head SET home = NULL")  # The reader's is no restored copy.
    with reading_in(work, done=MADE) as reader:
        if premise := PREMISES.get(page.name):
            premise(reader)
        reader.follow(page)


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nfalse\ntrue\n```",
        "```sh\ncurl localhost:8000/nowhere\n```",
        "```sh\necho 1\n```\n```text answer\n2\n```",
        '```sh\necho \'{"a": 0.1}\'\n```\n```json answer\n{"a": 0.2}\n```',
        "```python\nassert False\n```",
    ],
)
def test_a_wrong_example_fails(text, walked, tmp_path):
    with reading_in(shutil.copytree(walked, tmp_path / "work")) as reader:
        (page := Path("page.md")).write_text(text)
        with pytest.raises(AssertionError):
            reader.follow(page)


@each_page([page for page in PAGES if any(block.kind == "json" for block in blocks(page))])
def test_the_policies_are_accepted(page, model, walked):
    """Those on the classes of Jrad's problem are solved on a model of it."""
    parts = load_bundle(walked / "models/parts")
    for kind, text in blocks(page):
        if kind == "json":
            evidence = (model if '"w1"' in text else parts).evidence
            solved = solve_policy(evidence, Policy.model_validate_json(text), seconds=120)
            assert isinstance(solved, Solution), solved.detail


def test_the_constraints_in_the_prose_are_valid():
    texts = [text for page in PAGES for text in re.findall(r'`({"rate".*?})`', prose(page))]
    assert texts
    for text in texts:
        Constraint.model_validate_json(text)


def test_the_targets_and_benchmarks_that_are_not_run_exist():
    text = "".join(page.read_text() for page in PAGES)
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    fenced = "".join(block.text for page in PAGES for block in blocks(page))
    named = {*re.findall(r"`make ([a-z-]+)", text), *re.findall(r"(?m)^make ([a-z-]+)", fenced)}
    assert {"demo", "test"} <= named <= targets
    modules = re.findall(r"python -m (benchmarks[\w.]+)", text)
    assert modules
    assert [name for name in modules if not find_spec(name)] == []
