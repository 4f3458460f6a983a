import json

import numpy as np
import pytest

from demur.messages import Caveat
from demur.model.bundle.manifest import build_model
from demur.model.bundle.older import upgrade_manifest
from tests.tables.generated import inspected_parts


def rebuilt(model, *warnings):
    card = {**model.card, "warnings": list(warnings)}
    return build_model(model.schema, model.scorer, model.evidence, card)


def test_the_example_is_an_ordinary_row_that_the_table_lacks(mixed_model):
    example = mixed_model.describe()["example"]["features"]
    table = inspected_parts()
    assert not ((table.width == example["width"]) & (table.depth == example["depth"])).any()
    scores = mixed_model.score(np.array([mixed_model.schema.encode(example)[0]]))
    assert scores.novelty[0] < 0.5 and not scores.uncovered[0]
    assert "example" not in json.loads(mixed_model.files["manifest.json"])["card"]


def test_caveats_are_stored_apart_and_not_inherited(mixed_model):
    doubted = rebuilt(mixed_model, "A notice.", Caveat("A doubt."))
    assert doubted.evidence.caveats == ("A doubt.",)
    assert doubted.describe()["warnings"] == ["A notice.", "A doubt."]
    assert rebuilt(doubted).evidence.caveats == ()


@pytest.mark.parametrize(
    "warning",
    [
        "Columns that may give the class away: 'code'. Their values come with one class alone.",
        "Lots that are in both the table and the certify file: 3. Certificates assume new lots, "
        "and will promise too much: keep each lot in one file.",
    ],
)
def test_an_older_card_has_its_caveats_among_its_warnings(warning):
    older = {"card": {"warnings": ["Column 'serial' was left out.", warning]}, "files": {}}
    assert upgrade_manifest(older)["card"]["caveats"] == [warning]


def test_a_model_with_no_coverage_has_one_caveat_for_that():
    older = upgrade_manifest({"card": {"warnings": []}, "files": {"inputs.safetensors": ""}})
    [caveat] = upgrade_manifest(older)["card"]["caveats"]
    assert "demur 0.1" in caveat


def test_a_title_above_the_header_is_not_stored(mixed_model):
    notice = "Rows above the header were skipped: row 1 ('By (operator) 7'), row 2 (\"it's\")."
    model = rebuilt(mixed_model, notice)
    assert model.card["warnings"] == ["Rows above the header were skipped: row 1, row 2."]
    assert b"operator" not in model.files["manifest.json"]
