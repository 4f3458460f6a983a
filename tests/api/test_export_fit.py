"""The export of decisions with their outcomes, as a table for `demur fit`."""

import numpy as np
import pandas as pd
import pytest

from demur.deciding.fields import UNCERTAINTIES
from demur.errors import InvalidInput
from demur.tables.exports.columns import feature_column
from demur.tables.exports.reading import read_export
from demur.tables.reading.reader import read_table
from demur.training.checks.table_warnings import find_cautions
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows
from tests.inspection import audit_all, parts, report, send

OPTIONS = FitOptions(members=2)


def exported(client, query=""):
    return read_table(client.get(f"/decisions/export?{query}").content, target="outcome")


@pytest.fixture
def held(client):
    """The decisions that a person saw. All are answered but the last three audits."""
    audit_all(client, error=0.05, audit=0.4)
    decisions = [each for each in send(client, parts(900, seed=1)) if each["hold"]]
    late = [each["id"] for each in decisions if each["audit"]][-3:]
    return report(client, [each for each in decisions if each["id"] not in late])


def test_only_audits_tune_or_certify_and_the_log_is_no_feature(client, held):
    table = exported(client)
    rows, split = prepare_rows(table, "outcome", OPTIONS)
    assert rows.schema.names == ("x1", "x2")
    assert [rows.classes[label] for label in rows.labels] == [each["truth"] for each in held]
    audited = np.array([each["audit"] for each in held])
    assert audited[split.tune].all() and audited[split.certify].all()
    assert set(np.flatnonzero(~audited)) < set(split.train)
    assert not audited.all()
    warnings = fit_model(table, "outcome", OPTIONS).card["warnings"]
    assert any("Audits with no outcome were left out: 3 of " in each for each in warnings)


def test_an_export_certifies_the_first_table_with_its_audits_alone(client, held):
    rows, split = prepare_rows(parts(300, seed=2), "label", OPTIONS, certify=exported(client))
    truths = [each["truth"] for each in held if each["audit"]]
    assert [rows.classes[label] for label in rows.labels[split.certify]] == truths


def test_the_export_that_certifies_is_checked_for_filters(client, held):
    def as_table(export):
        return prepare_rows(export, "outcome", OPTIONS)[0].warnings

    def as_certify_file(export):
        return prepare_rows(parts(300, seed=2), "label", OPTIONS, certify=export)[0].warnings

    whole, labels = exported(client), exported(client, "decision=label")
    for warnings in (as_table, as_certify_file):
        with pytest.raises(InvalidInput, match="without the filter `decision`"):
            warnings(labels)
        with pytest.raises(InvalidInput, match="repeats an `id`"):
            warnings(pd.concat([whole, whole], ignore_index=True))
        assert (
            "several lines"
            in warnings(pd.concat([whole, whole.assign(at="")], ignore_index=True))[-1]
        )
        assert "was filtered" in warnings(exported(client, "answered=true"))[-1]
        assert len(warnings(whole)) == 1  # Of the unanswered audits.
    rows, _ = prepare_rows(labels, "outcome", OPTIONS, certify=whole)
    assert not any("filter" in each for each in rows.warnings)


def test_an_uneven_share_of_audits_is_thinned_or_else_warned_of(client):
    for seed, share in enumerate([0.1, 1]):
        audit_all(client, audit=share)
        report(client, send(client, parts(300, seed=seed)))
    table = exported(client)
    rows, _ = prepare_rows(table, "outcome", OPTIONS)
    assert any("thinned to an even 10% of decisions 1 to 600" in each for each in rows.warnings)
    assert [half.sum() for half in np.split(rows.audited, 2)] == pytest.approx([30, 30], abs=18)
    rows, _ = prepare_rows(table.drop(columns="audit_probability"), "outcome", OPTIONS)
    assert any("share of audits is uneven" in each for each in rows.warnings)


def test_the_models_own_label_is_refused_as_the_target(client, held):
    with pytest.raises(InvalidInput, match="--target outcome"):
        prepare_rows(exported(client), "label", OPTIONS)


def test_an_export_with_no_answered_audit_is_refused(client):
    audit_all(client, audit=0)
    report(client, send(client, parts(50, seed=1)))
    with pytest.raises(InvalidInput, match="No audit in this export"):
        prepare_rows(exported(client), "outcome", OPTIONS)


@pytest.mark.parametrize("others_show_them", [True, False])
def test_rare_classes_keep_their_share_of_the_certify_rows_or_are_warned_of(others_show_them):
    rng = np.random.default_rng(0)
    audit = np.arange(3000) < 300
    is_rare = (np.arange(3000) % 10 == 0) & (audit | others_show_them)
    outcome = np.where(is_rare, [f"defect {row // 10 % 30}" for row in range(3000)], "ok")
    log = {"revision": 1, "decision": "label", "audit": audit, "outcome": outcome}
    table = pd.DataFrame({"width": rng.normal(size=3000), **log})
    rows, split = prepare_rows(table, "outcome", OPTIONS)
    is_warned = any("audits must train" in each for each in find_cautions(rows, split))
    assert is_warned != others_show_them
    if others_show_them:
        assert is_rare[split.certify].mean() == pytest.approx(0.1, abs=0.01)


LISTS = ["[]", '["worn"]']


@pytest.mark.parametrize(
    ("columns", "feature"),
    [
        ({"warnings": LISTS, "probabilities.ok": [1, 0]}, None),
        ({"warnings": LISTS, "probabilities.ok": [1, 0], "features.warnings": [3, 4]}, [3, 4]),
    ],
)
def test_the_logs_warnings_are_no_feature_but_a_feature_of_that_name_is(columns, feature):
    log = {"revision": 1, "decision": "label", "audit": True, "outcome": ["ok", "bad"]}
    found = read_export(pd.DataFrame(log | columns)).table
    assert (found["warnings"].tolist() if "warnings" in found else None) == feature


def test_features_that_are_named_like_the_logs_columns_keep_their_names():
    kept = ["x", "features.x", "uncertainty.width"]
    taken = ["id", "features.id", "uncertainty.novelty", "probabilities.ok", "probabilities.rain"]
    log = {"id": 1, "revision": 1, "decision": "label", "audit": True, "outcome": ["ok"]}
    log |= {f"uncertainty.{score}": 0.5 for score in UNCERTAINTIES} | {"probabilities.ok": 1}
    sent = {name: place for place, name in enumerate(kept + taken)}
    columns = {feature_column(name): value for name, value in sent.items()}
    assert list(columns) == kept + [f"features.{name}" for name in taken]
    found = read_export(pd.DataFrame(log | columns)).table
    assert found.to_dict("records") == [sent | {"outcome": "ok"}]
