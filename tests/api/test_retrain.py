"""POST /recalibrate with `retrain`. Training runs in this process, apart from one slow test."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from demur.demos import three_classes
from demur.ledger.control.jobs import Job, add_job, update_job
from demur.ledger.times import now
from demur.model.bundle.kept_rows import inherited_files
from demur.model.bundle.manifest import build_model
from demur.model.bundle.storage import save_bundle, unpack_bundle
from demur.service.models import building, trainer
from demur.service.models.audits import CERTIFY, split_of
from demur.service.runtime.jobs import find_training
from demur.training.fitting import FitOptions, fit_model
from demur.training.learning import retraining
from tests.api.contract import assert_problem, checked
from tests.inspection import audit_all, error_of, inspect, parts, report, send
from tests.lines import limits, switch_model
from tests.tables.generated import scored_parts

LEARNING = limits(0.15, guarantee="running", audit=1.0, learn=True)


@pytest.fixture(scope="module")
def first(shared_fit):
    return shared_fit(three_classes.sample(400, seed=0), keep_rows=True)


@pytest.fixture(scope="module")
def bundle_dir(first, tmp_path_factory):
    path = tmp_path_factory.mktemp("retrain") / "model"
    save_bundle(first, path)
    return path


@pytest.fixture
def trained(pool, monkeypatch):
    """What each training in this process gave: its `bundle`, and the decisions `trained` on."""
    trained, learn_model = [], retraining.learn_model

    def learn_and_note(*arguments):
        successor = learn_model(*arguments)
        trained.append(SimpleNamespace(trained=successor.trained.tolist()))
        return successor

    def run_once(_seconds, task, *arguments):
        with monkeypatch.context() as meanwhile:
            meanwhile.setattr(retraining, "learn_model", learn_and_note)
            built = task(*arguments)
        if trained:
            trained[-1].bundle = built.bundle
        return built

    inline = SimpleNamespace(run=lambda _, task, *arguments: task(*arguments), close=lambda: None)
    monkeypatch.setattr(trainer, "ProcessPool", lambda _: inline)
    monkeypatch.setattr(building, "NICENESS", 0)
    monkeypatch.setattr(pool, "run_once", run_once)
    return trained


def ask(client, **body):
    return client.post("/recalibrate", json={"retrain": True, **body})


def done(client, **body):
    response = ask(client, **body)
    assert response.status_code == 200, response.text
    return checked(client, response)


def certifying(decisions):
    return [each for each in decisions if each["audit"] and split_of(each["id"]) == CERTIFY]


def learn(client, table):
    decisions = inspect(client, table)
    assert client.get("/budget?wait=60").json()["settled"]
    assert client.get("/constraints").json()["cause"] == "learn"
    return decisions


def test_it_learns_from_all_but_the_audits_that_certify(client, first, trained):
    audit_all(client, 0.2, audit=0.5)
    decisions = inspect(client, parts(600, seed=1, shift=8))
    shown = done(client, dry_run=True)
    kept_out = certifying(decisions)
    [limit] = shown["result"]["constraints"]
    assert (limit["guarantee"], limit["rows"]) == ("certified", len(kept_out))
    assert shown["recalibration"]["retrained"] and shown["recalibration"]["warnings"] == []
    assert not {each["id"] for each in kept_out} & set(trained[0].trained)
    assert sum(not decisions[n - 1]["audit"] for n in trained[0].trained if n) > 50
    assert shown["comparison"]["new"]["shares"]["label"] > 0.5
    assert shown["comparison"]["active"]["shares"]["label"] < 0.3

    report(client, [each | {"truth": "w1"} for each in kept_out])
    ask(client, dry_run=True)
    one, other = (unpack_bundle(each.bundle) for each in trained)
    differ = {name for name in one.files if one.files[name] != other.files[name]}
    assert differ == {"manifest.json", "certify.safetensors"}
    assert one.card["learning"] == other.card["learning"]
    assert one.files["ensemble.safetensors"] != first.files["ensemble.safetensors"]


@pytest.mark.slow
def test_a_child_trains_and_any_replica_applies_it(client, connect, first):
    audit_all(client, 0.2)
    table = parts(600, seed=1, shift=8)
    inspect(client, table[table["label"] != "w2"])
    shown = done(client, dry_run=True)
    made = done(connect(train=False))
    assert made["from_dry_run"] and made["model"] == shown["model"]
    assert client.get("/model").json()["classes"] == list(first.classes)
    later = parts(1000, seed=2, shift=8)
    assert error_of(send(client, later[later["label"] != "w2"])) < 0.2
    assert client.get("/model/report").status_code == client.get("/monitor").status_code == 200
    plain = assert_problem(client.post("/recalibrate"), 409, "insufficient_data")
    assert plain["audits_have"] == 0, "Its networks have seen the earlier ones."


@pytest.mark.slow
def test_a_line_that_learned_is_certified_on_all_its_audits(client, trained):
    client.put("/constraints", json=LEARNING)
    decisions = learn(client, parts(300, seed=1, shift=8))
    shown = done(client, dry_run=True, policy=limits(0.25, audit=1.0))
    assert shown["recalibration"]["rows"]["certify"] == len(certifying(decisions))
    assert shown["comparison"]["seen_by_active"] == shown["comparison"]["audits"]
    decisions += learn(client, parts(200, seed=2, shift=-8))
    assert done(client, apply=shown["dry_run_id"])["model"] == shown["model"]
    again = done(client, dry_run=True, policy=limits(0.5))
    assert again["recalibration"]["rows"]["certify"] == len(certifying(decisions))


def test_a_running_policy_needs_no_audits_to_certify(client, trained):
    audit_all(client, 0.15, guarantee="running", audit=0.1)
    assert "too few to train" in assert_problem(ask(client), 409, "insufficient_data")["detail"]
    report(client, [each for each in send(client, parts(200, seed=1, shift=8)) if each["hold"]])
    made = done(client)
    assert made["recalibration"]["rows"]["certify"] == 0
    assert np.mean([each["rejected"] for each in send(client, parts(200, 2, shift=8))]) < 0.5


@pytest.mark.slow
def test_whole_lots_are_kept_out_and_a_policy_for_folds_still_holds(
    client, shared_fit, database_url, trained
):
    model = shared_fit(three_classes.sample(400, seed=0), keep_rows=True, folds=2)
    card = {**model.card, "group": "label"}  # A column that the model ignores, and may be sent.
    model = build_model(
        model.schema, model.scorer, model.evidence, card, inherited_files(model.files)
    )
    policy = limits(0.5, audit=0.5, guarantee="cross-validated")
    client.put("/constraints", json=limits(0.5, guarantee="estimated"))
    switch_model(database_url, model)
    assert client.put("/constraints", json=policy).is_success
    table, lots = parts(600, seed=1), np.arange(600) // 10
    rows = table.assign(label=lots).to_dict("records")
    client.post("/predict/batch", json={"items": [{"features": row} for row in rows]})
    report(client, [{"id": n + 1, "truth": truth} for n, truth in enumerate(table["label"])])
    [limit] = done(client)["result"]["constraints"]
    audited = {
        lots[each["id"] - 1]
        for each in client.get("/decisions?audit=true&limit=600").json()["decisions"]
    }
    kept_out = {lot for lot in audited if split_of(str(lot)) == CERTIFY}
    assert (limit["guarantee"], limit["rows"]) == ("cross-validated", len(kept_out))
    taught = {lots[number - 1] for number in trained[0].trained if number}
    assert taught and not taught & kept_out


@pytest.mark.slow
def test_a_new_class_is_learned_and_may_be_named(client, trained):
    audit_all(client, 0.3)
    inspect(client, parts(200, seed=1))
    burns = send(client, parts(80, seed=2, shift=12))
    outcomes = [{"id": each["id"], "class": "burn", "new_class": True} for each in burns]
    assert client.post("/outcomes", json={"outcomes": outcomes}).is_success
    policy = {"constraints": [{"rate": "error", "class": "burn", "max": 0.2}]}
    shown = done(client, dry_run=True, policy=policy)
    assert shown["result"]["constraints"][0]["rows"] == len(certifying(burns))
    assert "has learned 'burn'" in shown["recalibration"]["warnings"][0]
    assert shown["comparison"]["new"]["constraints"][0]["rows"] == len(certifying(burns))


@pytest.mark.slow
def test_a_model_that_is_clearly_worse_is_refused(client, first, trained, monkeypatch):
    audit_all(client, 0.9)
    inspect(client, parts(400, seed=1))
    train = retraining.train_scorer
    monkeypatch.setattr(
        retraining,
        "train_scorer",
        lambda schema, rows, *more: train(schema, (rows[0][::-1], rows[1]), *more),
    )
    assert_problem(ask(client), 409, "worse_model")
    assert client.get("/model").json()["id"] == first.id


@pytest.mark.slow
def test_it_waits_for_other_training_and_a_repeat_trains_nothing(
    client, connect, database, trained
):
    audit_all(client, 0.3)
    inspect(client, parts(200, seed=1, shift=8))
    asked = {"json": {"retrain": True}, "headers": {"Idempotency-Key": "k"}}
    with database.write() as connection:
        add_job(connection, Job("other", "refit", "running", now(), {}, now() + timedelta(0, 30)))
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(each.post, "/recalibrate", **asked) for each in (client, connect())]
        time.sleep(1)
        with database.write() as connection:
            assert find_training(connection).id == "other" and not trained
            update_job(connection, "other", until=now())  # As when its worker has been killed.
        one, other = (each.result().json() for each in both)
    assert one == other and one["revision"] == 3 and len(trained) == 1
    with database.read() as connection:
        assert find_training(connection) is None


def test_what_it_lacks_is_named(client, connect, model, database_url, monkeypatch):
    def detail(client):
        return assert_problem(ask(client), 422, "invalid_request", "retrain")["detail"]

    assert "DEMUR_TRAIN" in detail(connect(train=False))
    monkeypatch.setattr(building, "find_spec", lambda _: None)
    assert "no PyTorch" in detail(client)
    switch_model(database_url, model)
    assert "--keep-rows" in detail(client)


def test_scores_are_recalibrated_on_the_audits_from_before_they_were_learned(
    client, database_url, trained
):
    table = scored_parts()[0]
    scores = fit_model(table, "label", FitOptions(scores=True))
    switch_model(database_url, scores)
    client.put("/constraints", json=LEARNING)
    shifted = table[["ok", "dent", "crack"]] * [1, 1000, 1]
    drifted = shifted.div(shifted.sum(axis=1), axis=0).assign(label=table["label"])
    decisions = learn(client, drifted[:600])
    facts = done(client, policy=limits(0.2))["recalibration"]
    assert not facts["retrained"] and facts["ancestors"] == [scores.id] and not trained
    assert facts["rows"]["certify"] == len(certifying(decisions))
