import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from demur.cli.main import app
from demur.errors import InvalidInput, PolicyRefused
from demur.reports.sample import score_table
from tests.lines import IMPOSSIBLE, limits
from tests.reports.subjects import Page
from tests.servers import environment
from tests.tables.generated import inspected_parts


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.slow  # It has to start from cold.
def test_a_bundle_alone_gives_a_report_without_torch(mixed_bundle_dir, tmp_path):
    out = tmp_path / "report.html"
    program = "import sys; sys.modules['torch'] = None; from demur.cli.main import main; main()"
    command = [sys.executable, "-c", program, "report", mixed_bundle_dir, "--out", out]
    subprocess.run(command, env=environment(), check=True)
    sections = Page(out.read_text(encoding="utf-8")).sections
    assert "An example, since none was given" in sections["head"]
    assert "certified at 95%" in sections["summary"]
    assert "map" not in sections


def test_a_table_and_a_policy_are_used_and_named(mixed_bundle_dir, tmp_path):
    table = inspected_parts(200, seed=1).rename(columns={"label": "truth"})
    table.loc[:39, "truth"] = "crack"  # The process has changed.
    table.loc[50, "truth"] = ""
    table.loc[60, "supplier"] = "Zürich"
    data = tmp_path / "march.csv"
    table[table.columns[::-1]].to_csv(data, index=False, sep=";", encoding="cp1252")
    (policy := tmp_path / "strict.json").write_text(json.dumps(limits(0.04)))
    out = tmp_path / "report.html"
    reading = ("--target", "truth", "--separator", ";", "--encoding", "cp1252")
    done = report(mixed_bundle_dir, data, "--out", out, "--constraints", policy, *reading)
    assert "no class were left out: 1" in done.stderr and "row 62" in done.stderr
    assert "trained on" not in done.stderr
    sections = Page(out.read_text(encoding="utf-8")).sections
    assert "From strict.json" in sections["head"]
    assert "At most 4% of all rows" in sections["summary"]
    assert "% over the limit" in " ".join(sections["summary"].split())
    for name in ("confusion", "calibration", "posteriors", "criteria", "ambiguity"):
        assert "199 rows of march.csv" in sections[name]


def test_the_training_table_draws_a_warning(mixed_model):
    assert "trained on" in score_table(mixed_model, inspected_parts(), "all.csv").warnings[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="label"), "no column 'label'"),
        (lambda table: table.drop(columns="depth"), "no column 'depth'"),
        (lambda table: table.assign(label=""), "No row of new.csv has a class"),
        (lambda table: table[:0], "No row of new.csv has a class"),
        (lambda table: table.assign(label=["ok", "ok", "rust"]), "lacks: 'rust', first in row 4"),
        (lambda table: table.assign(width=["1", "wide", "2"]), "(?i)(?=.*row 3)(?=.*'wide')"),
    ],
)
def test_a_table_that_does_not_suit_the_model_is_refused(mixed_model, spoil, message):
    with pytest.raises(InvalidInput, match=message):
        score_table(mixed_model, spoil(inspected_parts(3)), "new.csv")


def test_mistakes_leave_the_files_alone(bundle_dir, tmp_path):
    (policy := tmp_path / "policy.json").write_text(json.dumps(IMPOSSIBLE))
    (out := tmp_path / "report.html").write_text("earlier")
    with pytest.raises(PolicyRefused, match="demur solve"):
        report(bundle_dir, "--out", out, "--constraints", policy)
    with pytest.raises(InvalidInput, match=r"ends in \.html"):
        report(bundle_dir, "--out", policy)
    with pytest.raises(InvalidInput, match="is no folder"):
        report(bundle_dir, "--out", tmp_path / "absent" / "report.html")
    with pytest.raises(InvalidInput, match="give DATA"):
        report(bundle_dir, "--out", out, "--sheet", "March")
    assert (out.read_text(), json.loads(policy.read_text())) == ("earlier", IMPOSSIBLE)
