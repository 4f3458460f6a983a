"""A fit on an export repeats the options of the line's model."""

import pytest

from demur.errors import InvalidInput
from demur.model.bundle.storage import save_bundle
from demur.tables.exports.columns import OPTIONS
from demur.tables.reading.reader import read_table
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows
from tests.inspection import audit_all, report
from tests.tables.generated import scored_parts

FIRST = {"ignore": ("=cost",), "group": "lot", "time": "made", "missing": ("-9999",)}


def parts(rows, seed):
    table = scored_parts(rows, seed=seed)[0]
    return table.assign(lot=table.index // 4, made=table.index + 1, **{"=cost": table.index % 3})


@pytest.fixture
def export(connect, tmp_path):
    model = fit_model(parts(400, 0), "label", FitOptions(scores=True, **FIRST))
    save_bundle(model, tmp_path / "model")
    client, table = connect(model=tmp_path / "model"), parts(200, 1)
    audit_all(client, 0.9)
    items = [{"features": row} for row in table.drop(columns=["label", "made"]).to_dict("records")]
    client.post("/predict/batch", json={"items": items})
    report(client, [{"id": number + 1, "truth": y} for number, y in enumerate(table["label"])])
    return read_table(client.get("/decisions/export").content, target="outcome")


def test_a_refit_has_the_first_fits_options_unless_it_is_given_others(export):
    rows, split = prepare_rows(export, "outcome")
    assert rows.schema.names == ("ok", "dent", "crack") and -9999 in rows.schema.missing
    assert (rows.group, rows.time, split.certify.min()) == ("lot", "made", 152)
    assert any("left out '=cost', and its lots are in 'lot'" in each for each in rows.warnings)

    rows, _ = prepare_rows(export, "outcome", FitOptions(features=("=cost",), ignore=("lot",)))
    assert rows.schema.names == ("ok", "dent", "crack", "=cost") and rows.lots is None

    rows, _ = prepare_rows(export.assign(lot=""), "outcome")
    assert rows.lots is None and any("No request gave 'lot'" in each for each in rows.warnings)
    with pytest.raises(InvalidInput, match="not as the line wrote it"):
        prepare_rows(export.assign(**{OPTIONS: "{"}), "outcome")
