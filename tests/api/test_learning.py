"""A line that learns, over HTTP. Refits run in this process, apart from one slow test."""

from datetime import timedelta

import pytest

from demur.demos import three_classes
from demur.errors import NotFound, StorageUnavailable
from demur.ledger.control.jobs import Job, add_job
from demur.ledger.control.learning import read_learning
from demur.ledger.log.pruning import prune_models, prune_through
from demur.ledger.schema import files
from demur.ledger.times import now
from demur.model.bundle.kept_rows import FIRST_TABLE
from demur.model.bundle.storage import save_bundle
from demur.service.active import Active, load_model
from demur.service.log.replay import Replayer
from demur.service.models import refits, trainer
from demur.service.models.deploying import deploy_model
from demur.service.models.pipeline import Pipeline
from demur.service.models.shadows import place_shadow
from demur.service.revisions.solver import Solver
from demur.service.runtime.processes import ChildFailed, ProcessPool
from demur.shapes import stamp
from demur.training.learning import retraining
from tests.api.contract import checked
from tests.inspection import error_of, parts, report, send
from tests.lines import limits

POLICY = limits(0.15, guarantee="running", audit=0.5, learn=True, max_subset=1)


@pytest.fixture(scope="module")
def first(shared_fit):
    return shared_fit(three_classes.sample(400, seed=0), keep_rows=True)


@pytest.fixture(scope="module")
def bundle_dir(first, tmp_path_factory):
    path = tmp_path_factory.mktemp("learning") / "model"
    save_bundle(first, path)
    return path


class InlinePool(ProcessPool):
    """Runs each task here, and spares the tests a child's imports."""

    def run(self, _seconds, task, *arguments):
        self.parents.append(arguments[1])
        if self.deaths:
            raise self.deaths.pop()
        return task(*arguments)


@pytest.fixture(autouse=True)
def trainings(monkeypatch):
    """The parents of all refits so far."""
    monkeypatch.setattr(trainer, "ProcessPool", InlinePool)
    for name in ("parents", "deaths"):
        monkeypatch.setattr(InlinePool, name, [], raising=False)
    return InlinePool.parents


def start(client, **more):
    response = client.put("/constraints", json=POLICY | more)
    assert response.status_code == 200, response.text
    return checked(client, response)


def settle(client):
    assert client.get("/budget?wait=60").json()["settled"]


def work(client, table):
    """Only the held parts are inspected."""
    decisions = send(client, table)
    report(client, [each for each in decisions if each["hold"]])
    settle(client)
    return decisions


def history(client):
    return checked(client, client.get("/constraints/history"))["revisions"]


def held(decisions):
    return sum(each["decision"] != "label" for each in decisions) / len(decisions)


def test_a_line_learns_a_drift_and_nothing_else_is_disturbed(connect, database, first, trainings):
    client, other = connect(), connect()
    revision = start(client)["revision"]
    later = {"at": stamp(now() + timedelta(days=1)), "policy": POLICY, "if_revision": revision}
    before = work(client, parts(300, seed=1, shift=8))
    after = work(other, parts(300, seed=2, shift=8))
    assert held(before) > 0.6 and held(after) < 0.3 and error_of(after) < 0.2
    assert trainings.count(first.id) == 1, "Two workers, and one refit."

    learned = history(client)[revision]
    assert (learned["cause"], learned["policy"]) == ("learn", history(client)[1]["policy"])
    standing = checked(client, client.get("/learning"))
    assert (
        standing["state"] == "waiting" and standing["model"]["after"] < standing["model"]["before"]
    )
    assert client.get("/budget").json()["limits"][0]["parts"] == 600
    audits = sum(each["audit"] for each in before + after)
    assert client.get("/monitor").json()["audits"]["answered"] == audits
    replayer = Replayer(database)
    assert not any(replayer.replay(each["id"]).differences for each in (before + after)[::60])

    certified = client.put("/constraints", json=limits(0.3))
    assert certified.status_code == 422 and "/recalibrate" in certified.json()["detail"]
    assert client.post("/schedule", json=later).status_code == 201
    etag = {"If-Match": f'"{revision}"'}
    assert client.put("/constraints", json=POLICY | {"learn": False}, headers=etag).is_success
    assert client.put("/constraints", json=POLICY, headers=etag).status_code == 412

    count = len(trainings)
    work(client, parts(300, seed=3, shift=-8))
    assert len(trainings) == count and client.get("/learning").json()["state"] == "off"


@pytest.mark.slow
def test_pruning_drops_learned_models_and_keeps_the_shared_table(client, database, first):
    start(client)
    for seed, shift in enumerate((8, 16)):
        work(client, parts(200, seed, shift))
    older, active = (each["model"] for each in history(client)[-2:])
    with database.read() as connection:
        stored = [row.digest for row in connection.execute(files.select())]
    models = [first, load_model(database, older), load_model(database, active)]
    assert len({each.files[FIRST_TABLE] for each in models}) == 1
    assert len(stored) <= sum(len(each.files) - 1 for each in models) - 2

    prune_through(database, 399)
    assert prune_models(database) == 0
    prune_through(database, 400)
    place_shadow(database, models[1])
    assert prune_models(database) == 0
    client.delete("/shadow").raise_for_status()
    assert prune_models(database) == 1
    with pytest.raises(NotFound, match="pruned"):
        load_model(database, older)
    assert load_model(database, active).id == active
    assert deploy_model(database, load_model(database, first.id)).revision.model == first.id
    assert deploy_model(database, models[1]).revision.model == load_model(database, older).id


@pytest.mark.slow
def test_a_bad_hour_is_corrected_and_the_model_follows(client):
    start(client, audit=1.0)
    table = parts(300, seed=1)
    decisions = send(client, table)
    wrong = parts(300, seed=1, mislabelled=1.0)["label"]
    report(client, [each | {"truth": name} for each, name in zip(decisions, wrong, strict=True)])
    settle(client)

    def accuracy():
        answers = send(client, parts(100, seed=9))
        likeliest = (max(each["probabilities"], key=each["probabilities"].get) for each in answers)
        return sum(map(str.__eq__, likeliest, (each["truth"] for each in answers))) / 100

    assert accuracy() < 0.4
    report(client, decisions)
    settle(client)
    assert accuracy() > 0.75


@pytest.mark.slow
def test_a_worse_model_stays_off_the_line(client, first, monkeypatch):
    start(client, audit=1.0, learn=False)
    decisions = report(client, send(client, parts(300, seed=1)))
    train = retraining.train_scorer
    monkeypatch.setattr(
        retraining,
        "train_scorer",
        lambda schema, rows, *more: train(schema, (rows[0][::-1], rows[1]), *more),
    )
    start(client)
    settle(client)
    [refused] = checked(client, client.get("/constraints/refusals"))["refusals"]
    assert (refused["cause"], refused["refusal"]["code"]) == ("learn", "worse_model")
    assert client.get("/model").json()["id"] == first.id
    assert client.get("/learning").json()["new_outcomes"] == 0 < len(decisions)


@pytest.mark.slow
def test_a_new_class_is_learned_and_outlives_its_decisions(client, database):
    start(client, audit=1.0)
    burns = parts(40, seed=1, shift=12).assign(label="burn")
    outcomes = [
        {"id": each["id"], "class": "burn", "new_class": True} for each in send(client, burns)
    ]
    assert client.post("/outcomes", json={"outcomes": outcomes}).is_success
    settle(client)
    assert client.get("/model").json()["classes"] == ["w1", "w2", "w3", "burn"]
    assert "has learned 'burn'" in history(client)[-1]["result"]["warnings"][0]
    assert checked(client, client.get("/monitor"))["audits"]["answered"] == 40

    prune_through(database, 40)
    work(client, parts(300, seed=2, shift=-8))
    assert history(client)[-2]["cause"] == "learn"
    answers = send(client, parts(20, seed=3, shift=12))
    assert sum(each["probabilities"]["burn"] for each in answers) > 15


@pytest.mark.slow
def test_a_refit_that_dies_is_tried_again(client, database):
    InlinePool.deaths.append(ChildFailed())
    with database.write() as connection:  # As a worker that was killed leaves it.
        add_job(connection, Job("gone", "refit", "running", now(), {}, now() + timedelta(0, 0.5)))
    start(client)
    work(client, parts(200, seed=1, shift=8))
    assert not InlinePool.deaths and history(client)[-1]["cause"] == "learn"
    with database.read() as connection:
        assert read_learning(connection).failures == 0


@pytest.mark.slow
def test_the_service_says_if_no_replica_can_train(connect, trainings):
    client = connect(train=False)
    assert "No replica can train" in start(client)["notices"][0]
    report(client, send(client, parts(200, seed=1, shift=8)))
    assert not client.get("/budget?wait=0.2").json()["settled"]
    assert client.get("/learning").json()["state"] == "no_trainer" and not trainings
    connect()
    settle(client)
    assert client.get("/constraints").json()["notices"] == []
    assert history(client)[-1]["cause"] == "learn"


def test_learning_is_refused_with_its_remedy(client, model, database):
    for policy, remedy in (
        (POLICY | {"guarantee": "certified"}, '"retrain": true'),
        (POLICY | {"guarantee": "estimated"}, "only a running limit"),
    ):
        assert remedy in client.put("/constraints", json=policy).json()["detail"]
    deploy_model(database, model)
    refused = client.put("/constraints", json=POLICY).json()
    assert refused["field"] == "learn" and "--keep-rows" in refused["detail"]


@pytest.mark.slow
def test_a_child_process_trains(connect, monkeypatch):
    monkeypatch.setattr(trainer, "ProcessPool", ProcessPool)
    client = connect()
    start(client)
    work(client, parts(200, seed=1, shift=8))
    assert client.get("/learning").json()["latest"]["result"] == "applied"
    assert client.get("/model/report").status_code == 200


@pytest.mark.slow
def test_a_model_that_gave_way_can_be_paused_and_put_back(client, first):
    constraints = [*POLICY["constraints"], {"rate": "review", "max": 0.2}]
    policy = start(client, constraints=constraints, audit=1.0)["policy"]
    work(client, parts(400, seed=1, shift=8, mislabelled=0.5))
    learned = history(client)[-1]
    assert "cannot keep review" in learned["result"]["warnings"][-1]
    assert client.put("/constraints", json=policy | {"learn": False}).is_success
    tighter = [constraints[0], {"rate": "review", "max": 0.1}]
    assert client.put("/constraints", json=policy | {"constraints": tighter}).status_code == 409
    for model in (first.id, learned["model"]):
        assert client.post(f"/models/{model}/restore").json()["model"] == model


def test_refits_that_fail_are_logged_tried_again_and_raise_an_alarm(client, monkeypatch, caplog):
    monkeypatch.setattr(refits, "_FIRST_RETRY", 0)
    monkeypatch.setattr(trainer, "refit", lambda *_: None)  # The fourth finds too few outcomes.
    InlinePool.deaths += [ChildFailed(), RuntimeError("unforeseen"), ChildFailed()]
    start(client, audit=1.0)
    work(client, parts(200, seed=1, shift=8))
    said = [each.detail for each in caplog.records if each.getMessage() == "job failed"]
    assert len(said) == 3 and said[1] == "The service's log has the error."
    [alarm] = [
        each for each in client.get("/alarms").json()["alarms"] if each["kind"] == "learning"
    ]
    assert "3 refits in a row" in alarm["detail"] and alarm["acknowledged_by"] == "demur"
    assert client.get("/learning").json()["latest"]["result"] == "skipped"
    metrics = client.get("/metrics").text
    assert 'demur_task_failures_total{task="learning"} 3.0' in metrics
    assert "\ndemur_learning_failures 0.0" in metrics


@pytest.mark.slow
def test_a_refit_that_went_on_the_line_is_never_called_failed(client, monkeypatch, trainings):
    activate = Pipeline.activate

    def then_stop(*arguments):
        activate(*arguments)
        raise StorageUnavailable("The worker gets no further.")

    monkeypatch.setattr(Pipeline, "activate", then_stop)
    start(client)
    work(client, parts(200, seed=1, shift=8))
    standing = client.get("/learning").json()
    assert (standing["state"], standing["latest"]["result"]) == ("waiting", "applied")
    assert len(trainings) == 1


def test_refits_that_kill_their_worker_raise_one_alarm(client, database):
    """No worker lives to see the count at three, and a restart does not repeat the alarm."""
    with database.write() as connection:
        for name in "abcde":
            add_job(connection, Job(name, "refit", "failed", now(), {}, error="Killed."))
    start(client)

    def alarms_after_a_restart():
        refits.Refits(Active(database), Pipeline(Solver(database, 10)), None).run_if_due()
        return client.get("/alarms").json()["alarms"]

    [alarm] = alarms_after_a_restart()
    assert "5 refits in a row have failed. Killed." in alarm["detail"]
    client.post(f"/alarms/{alarm['id']}/acknowledge").raise_for_status()
    assert len(alarms_after_a_restart()) == 1
