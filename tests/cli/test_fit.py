import re

import pytest
import typer
from typer.testing import CliRunner

from demur.cli.fit import fit
from demur.errors import InvalidInput
from demur.model.bundle.storage import load_bundle
from tests.tables.generated import inspected_parts


def run(table, folder, *options):
    app = typer.Typer()
    app.command()(fit)
    table.to_csv(folder / "parts.csv", index=False)
    arguments = [str(folder / "parts.csv"), "--target", "label", "--out", str(folder / "model")]
    result = CliRunner().invoke(
        app, [*arguments, "--members", "2", *options], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def test_fit_writes_a_bundle_and_ends_with_the_limits(tmp_path):
    table = inspected_parts(400).assign(label=["[/red]"] * 236 + ["ok"] * 164)
    output = run(table, tmp_path)
    assert load_bundle(tmp_path / "model").id in output
    assert "Warning: Column 'serial' was left out" in output
    for posterior in ("blend", "ensemble", "mixture"):
        assert re.search(rf"{posterior}( +\d\.\d{{4}}){{3}}", output)
    assert output.splitlines()[-3].split() == ["[/red]", "59", "4.96%"]  # 1 − 0.05^(1/59)


def test_with_a_group_the_limits_count_lots(tmp_path):
    table = inspected_parts(400).assign(lot=[row // 10 for row in range(400)])
    output = run(table, tmp_path, "--group", "lot", "--split", "50,25,25")
    # Lots are tested by a bet. Ten single rows would allow 25.89%.
    assert output.splitlines()[-1].split() == ["(all", "classes)", "10", "30.90%"]


@pytest.mark.parametrize(
    "option",
    [
        "--split=60/15/25",
        "--members=0",
        "--seed=-1",
        "--device=abacus",
        "--reject-cost=1",
        "--reject-cost=nan",
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(tmp_path, option):
    with pytest.raises(InvalidInput, match=option.partition("=")[0]):
        run(inspected_parts(100), tmp_path, option)
    assert not (tmp_path / "model").exists()


def test_a_reject_cost_changes_the_rejector_alone(tmp_path):
    models = []
    for options in ((), ("--reject-cost", "0.1")):
        run(inspected_parts(300), tmp_path, *options)
        models.append(load_bundle(tmp_path / "model"))
    plain, weighted = models
    assert (plain.card["reject_cost"], weighted.card["reject_cost"]) == (None, 0.1)
    assert plain.files["rejector.safetensors"] != weighted.files["rejector.safetensors"]
    assert plain.files["blend.safetensors"] == weighted.files["blend.safetensors"]


def test_a_small_table_is_told_what_folds_would_allow_and_they_do(tmp_path):
    table = inspected_parts(200).assign(label=["bad"] * 57 + ["ok"] * 143)
    assert "all 57 of its rows, and can be as tight as 5.12%" in run(table, tmp_path)
    output = run(table, tmp_path, "--folds", "2")
    assert "Rows: 200 in 2 folds." in output and re.search(r"bad +57 +5\.12%", output)
    assert "can be cross-validated" in output and "certif" not in output.lower()
