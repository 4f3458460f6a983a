"""Which rows a recalibration uses, and for what."""

from types import SimpleNamespace

import numpy as np
import pytest

from demur.model.bundle.manifest import build_model
from demur.service.models import building
from demur.service.models.audits import CERTIFY, split_of
from demur.training.fitting import FitOptions, fit_model
from tests.api.contract import assert_problem
from tests.inspection import audit_all, error_of, inspect, parts, report, send
from tests.lines import limits, successor, switch_model
from tests.tables.generated import scored_parts


@pytest.fixture(autouse=True)
def made(pool, monkeypatch):
    """The models that were refitted. `made.meanwhile` is called during each refit."""
    made = SimpleNamespace(models=[], meanwhile=lambda: None)

    def around(task, run):
        output = run()
        if task is building.recalibrate:
            made.models.append(output.model)
            made.meanwhile()
        return output

    monkeypatch.setattr(pool, "around", around)
    return made


def recalibrate(client, **body):
    response = client.post("/recalibrate", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def certifying(decisions):
    return [each for each in decisions if split_of(each["id"]) == CERTIFY]


def test_certify_rows_fit_nothing_now_or_in_a_later_recalibration(
    client, model, made, database_url
):
    audit_all(client, 0.9)
    decisions = inspect(client, parts(500, seed=0, shift=1))
    recalibrate(client, dry_run=True)
    report(client, [each | {"truth": "w1"} for each in certifying(decisions)])
    recalibrate(client)
    decisions += inspect(client, parts(300, seed=1, shift=1))
    assert recalibrate(client, dry_run=True)["recalibration"]["first_decision"] == 1
    report(client, [each | {"truth": "w2"} for each in certifying(decisions)])
    recalibrate(client)

    for one, other in (made.models[:2], made.models[2:]):
        differ = {name for name in one.files if one.files[name] != other.files[name]}
        assert differ == {"manifest.json", "certify.safetensors"}
    last = made.models[-1]
    assert last.evidence.certify.labels.tolist() == [1] * len(certifying(decisions))
    kept = {name for name in model.files if model.files[name] == last.files[name]}
    assert {"ensemble.safetensors", "trees.txt"} <= kept
    assert not {"mixtures.safetensors", "blend.safetensors"} & kept

    switch_model(database_url, successor(model))  # For all we know, trained on those very rows.
    assert assert_problem(client.post("/recalibrate"), 409, "insufficient_data")["rows_have"] == 0


def test_only_audits_are_used_and_a_missing_outcome_ends_the_certify_rows(client, connect):
    audit_all(client, 0.3, audit=0.5)
    decisions = send(client, parts(1200, seed=0))
    audits = [each for each in decisions if each["audit"]]
    lost = certifying(audits)[100]
    report(client, [each for each in decisions if each is not lost])
    for body in ({}, {"skip_overdue": True}):
        facts = recalibrate(client, dry_run=True, **body)["recalibration"]
        assert facts["rows"]["certify"] == 100 and f"Audit {lost['id']} " in facts["warnings"][0]
    facts = recalibrate(connect(audit_hours=0), dry_run=True, skip_overdue=True)["recalibration"]
    assert sum(facts["rows"].values()) == len(audits) - 1 and "1 overdue" in facts["warnings"][0]


def test_a_refused_policy_changes_nothing_and_another_may_be_given(client):
    active = audit_all(client, 0.01)
    inspect(client, parts(300, seed=0))
    problem = assert_problem(client.post("/recalibrate"), 409, "insufficient_data")
    assert client.get("/constraints").json() == active
    assert problem["audits_have"] == 300 and 550 < problem["audits_needed"] < 650
    assert "--folds" not in problem["detail"]
    assert "recalibrate with it as the `policy`" in problem["detail"]
    assert recalibrate(client, policy=problem["nearest"])["policy"] == problem["nearest"]


@pytest.mark.parametrize("skip_overdue", [False, True])
def test_a_refusal_names_the_audit_that_holds_the_others_up(client, skip_overdue):
    audit_all(client, 0.01)
    decisions = send(client, parts(900, seed=0))
    lost = certifying(decisions)[10 if skip_overdue else 100]  # Before the refit, and after it.
    report(client, [each for each in decisions if each is not lost])
    response = client.post("/recalibrate", json={"skip_overdue": skip_overdue})
    detail = assert_problem(response, 409, "insufficient_data")["detail"]
    assert f"Audit {lost['id']} has no outcome" in detail
    assert ("set `skip_overdue`" in detail) != skip_overdue


def test_changes_during_the_refit_are_not_undone(client, connect, made, model, database_url):
    audit_all(client, 0.3)
    inspect(client, parts(300, seed=0))
    other = connect()
    made.meanwhile = lambda: other.put("/constraints", json=limits(0.25))
    assert recalibrate(client)["policy"]["constraints"][0]["max"] == 0.25
    made.meanwhile = lambda: switch_model(database_url, successor(model))
    assert_problem(client.post("/recalibrate"), 409, "model_mismatch")
    assert client.get("/model").json()["id"] == successor(model).id


def test_every_posterior_takes_on_the_lines_class_mix(client, made):
    audit_all(client, 0.3)
    table = parts(2500, seed=0)
    table = table[(table["label"] == "w3") | (table.index % 8 == 0)]
    inspect(client, table)
    recalibrate(client)
    recalibrate(client)
    mix = table["label"].value_counts(normalize=True).sort_index().to_numpy()
    for evidence in (each.evidence for each in made.models):
        assert evidence.class_shares == pytest.approx(mix, abs=0.05)
        for posterior in (
            *evidence.certify.scores.posteriors.values(),
            evidence.draws.posteriors["mixture"],
        ):
            assert posterior.mean(axis=0) == pytest.approx(mix, abs=0.05)


def test_a_lot_stays_in_one_split(client, model, made, database_url):
    card = {**model.card, "group": "label"}  # A column that the model ignores, and may be sent.
    switch_model(database_url, build_model(model.schema, model.scorer, model.evidence, card))
    audit_all(client, 0.9)
    table = parts(600, seed=0)
    lots = np.arange(600) // 10
    rows = table.assign(label=lots).to_dict("records")
    client.post("/predict/batch", json={"items": [{"features": row} for row in rows]})
    report(client, [{"id": n + 1, "truth": truth} for n, truth in enumerate(table["label"])])
    certified = sum(split_of(str(lot)) == CERTIFY for lot in range(60))
    assert recalibrate(client)["result"]["constraints"][0]["rows"] == certified
    assert set(np.bincount(made.models[0].evidence.certify.lots)) == {10}
    inspect(client, parts(1, seed=0))
    assert_problem(client.post("/recalibrate"), 422, "invalid_request", "since")


def test_another_models_scores_are_watched_and_recalibrated(client, database_url):
    table = scored_parts()[0]
    switch_model(database_url, fit_model(table, "label", FitOptions(scores=True)))
    audit_all(client, 0.1)
    names = ["ok", "dent", "crack"]
    scores = table[names] * [1, 1000, 1]  # The other model has come to see dents everywhere.
    drifted = scores.div(scores.sum(axis=1), axis=0).assign(label=table["label"])
    assert error_of(inspect(client, drifted)) > 0.15
    seen = client.get("/monitor").json()
    assert [each["name"] for each in seen["signals"]] == ["review", "expected_error"]
    assert seen["constraints"][0]["status"] == "alarm"
    facts = recalibrate(client)["recalibration"]
    assert facts["after"]["log_loss"] < 0.8 * facts["before"]["log_loss"]
    assert facts["rows"]["adapt"] == 0


def test_parts_that_were_sent_again_and_again_count_once(client):
    audit_all(client, 0.9)
    inspect(client, parts(25, seed=0).sample(500, replace=True, random_state=0))
    assert (
        assert_problem(client.post("/recalibrate"), 409, "insufficient_data")["audits_have"] == 25
    )
    inspect(client, parts(200, seed=1))
    facts = recalibrate(client, dry_run=True)["recalibration"]
    assert sum(facts["rows"].values()) == 225 and facts["warnings"][0].endswith("rows: 475.")


def test_only_the_first_decision_for_a_ref_is_used(client):
    audit_all(client, 0.9)
    for seed, count in enumerate([200, 80]):  # Each measurement is another.
        table = parts(count, seed=seed)
        rows = table.drop(columns="label").to_dict("records")
        items = [{"features": row, "ref": f"P{number}"} for number, row in enumerate(rows)]
        client.post("/predict/batch", json={"items": items})
        report(client, [{"id": 200 * seed + n + 1, "truth": y} for n, y in enumerate(table.label)])
    facts = recalibrate(client, dry_run=True)["recalibration"]
    assert (sum(facts["rows"].values()), facts["last_decision"]) == (200, 200)


def test_audits_from_both_sides_of_a_change_leave_a_caveat(client):
    audit_all(client, 0.9)
    inspect(client, parts(300, seed=0))
    recalibrate(client)
    assert client.get("/model").json()["caveats"] == []
    inspect(client, parts(300, seed=1, shift=3))
    recalibrate(client)
    [caveat] = client.get("/model").json()["caveats"]
    assert "recalibrate with a `since`" in caveat
