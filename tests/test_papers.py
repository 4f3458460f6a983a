"""The papers' methods, asked for as policies on a fitted model."""

import numpy as np
import pytest
from fastapi.testclient import TestClient

from demur.api.app import create_app
from demur.demos import three_classes
from demur.model.bundle.storage import save_bundle
from demur.model.scoring.scores import CRITERIA
from demur.model.sources.networks import Networks
from demur.rules.policy.policy import Policy
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import KINDS
from demur.rules.solver import solve_policy
from demur.service.startup import prepare
from demur.settings import Settings
from tests.model.scoring.test_criteria import as_in_the_paper

pytestmark = pytest.mark.slow

REJECT = KINDS.index("reject")
THIRD = [{"rate": "error", "class": "w1"}, {"rate": "error", "class": "w2", "weight": -0.5}]


def solve(model, *constraints, **fields):
    policy = Policy.model_validate({"constraints": list(constraints), "novelty": 0, **fields})
    return solve_policy(model.evidence, policy, seconds=120)


@pytest.fixture(scope="module")
def unseen(model):
    """The scores and the true posterior of fresh rows."""
    x = three_classes.sample(20_000, seed=1)[["x1", "x2"]].to_numpy()
    return model.score(x, CRITERIA), three_classes.true_posterior(x)


def fit_binary(shared_fit, seed):
    """w1 against the rest, on subsamples, with the rejector of eq. 10."""
    table = three_classes.sample(3000, seed=seed).replace({"label": {"w3": "w2"}})
    return shared_fit(table, resample="subsample", reject_cost=0.2)


@pytest.fixture(scope="module")
def binary_model(shared_fit):
    return fit_binary(shared_fit, seed=0)


@pytest.fixture(scope="module", params=["two classes", "three classes"])
def model_and_unseen(request, model, unseen, binary_model):
    if request.param == "three classes":
        return model, *unseen
    x = three_classes.sample(20_000, seed=1)[["x1", "x2"]].to_numpy()
    truth = np.add.reduceat(three_classes.true_posterior(x), [0, 1], axis=1)
    return binary_model, binary_model.score(x, CRITERIA), truth


@pytest.mark.parametrize("cost", [0.05, 0.2, 0.45])
def test_a_reject_cost_alone_gives_chows_rule(model, unseen, cost):
    scores, _ = unseen
    answers = decide(solve(model, costs={"reject": cost}).rule, scores)
    posterior = scores.posteriors["blend"]
    rejected = posterior.max(axis=1) < 1 - cost
    assert 0 < rejected.mean() < 1
    np.testing.assert_array_equal(answers.kind == REJECT, rejected)
    best = np.eye(3, dtype=bool)[posterior.argmax(axis=1)]
    np.testing.assert_array_equal(answers.members[~rejected], best[~rejected])


@pytest.mark.parametrize("optimum", three_classes.parameters()["optima"][1:4:2])
def test_jrads_method_comes_near_the_optimum(model, unseen, optimum):
    scores, truth = unseen
    limits = optimum["limits"]
    solution = solve(
        model,
        {"rate": "error", "max": limits[0]},
        {"rate": "indecision", "max": limits[1]},
        {"terms": THIRD, "max": limits[2]},
        posterior="mixture",
        guarantee="estimated",
    )
    expected = [constraint.expected for constraint in solution.result.constraints]
    assert expected == pytest.approx(limits, abs=0.002)

    answers = decide(solution.rule, scores)
    rejected = answers.kind == REJECT
    missed = truth * ~answers.members * ~rejected[:, None]
    held = (truth * answers.members).sum(axis=1) * (answers.members.sum(axis=1) == 2)
    by_class = missed.sum(axis=0) / truth.sum(axis=0)
    rates = np.array([missed.sum(axis=1).mean(), held.mean(), by_class[0] - by_class[1] / 2])
    cost = rates[0] + 0.5 * rates[1] + rejected.mean()
    lagrangian = cost + (rates - limits) @ optimum["multipliers"]
    assert -0.005 < lagrangian - optimum["cost"] < 0.02


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_criterion_is_thresholded_and_certified(model_and_unseen, criterion):
    model, scores, truth = model_and_unseen
    solution = solve(model, {"rate": "error", "max": 0.04}, criterion=criterion, confidence=0.99)
    answers = decide(solution.rule, scores)
    rejected = answers.kind == REJECT
    np.testing.assert_array_equal(rejected, scores.criteria[criterion] < solution.result.threshold)
    assert (truth * ~answers.members)[~rejected].sum() / len(truth) <= 0.04
    # Members agree on most rows, ambiguous ones too, and no threshold can part rows that tie.
    assert not rejected.all() or criterion.startswith("disagree")


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_criterion_keeps_a_certified_limit_on_rejects(model_and_unseen, criterion):
    model, scores, _ = model_and_unseen
    limit = {"rate": "reject", "max": 0.15}
    solution = solve(model, limit, criterion=criterion, costs={"reject": 0}, confidence=0.99)
    assert 0 < np.mean(decide(solution.rule, scores).kind == REJECT) <= 0.15


def test_explain_gives_the_papers_values_for_two_classes(binary_model, tmp_path, pool):
    save_bundle(binary_model, tmp_path / "model")
    settings = Settings(db=f"sqlite:///{tmp_path}/demur.db", model=tmp_path / "model")
    prepare(settings)
    x, scorer = np.array([[0.3, -0.2]]), binary_model.scorer
    with TestClient(create_app(settings, pool), base_url="http://127.0.0.1:8000") as client:
        answer = client.post("/predict?explain=true", json={"features": x[0].tolist()})
    criteria = answer.json()["criteria"]
    networks, z = scorer.source(Networks), scorer.scaler.standardise(x)
    logits = networks.ensemble.logits(networks.inputs.expand(x, z))[:, 0]
    assert 0 < criteria.pop("learned") < 1
    assert criteria == pytest.approx(as_in_the_paper(logits[:, 1] - logits[:, 0]), abs=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_reject_cost_alone_does_as_well_as_the_threshold_of_eq_11(shared_fit, classes):
    """Both thresholds rest on 450 tune rows, so either may win one draw by 0.003."""
    x = three_classes.sample(20_000, seed=1)[["x1", "x2"]].to_numpy()
    truth = np.add.reduceat(three_classes.true_posterior(x), range(classes), axis=1)

    def costs(seed):
        if classes == 2:
            model = fit_binary(shared_fit, seed)
        else:
            model = shared_fit(three_classes.sample(3000, seed=seed))
        scores = model.score(x, CRITERIA)
        solved = solve(model, criterion="learned", costs={"reject": 0.2}).result.threshold
        risk = 1 - truth[np.arange(len(truth)), scores.posteriors["blend"].argmax(axis=1)]
        rejected = scores.criteria["learned"] < np.array([[solved], [1 - 0.2], [0], [1]])
        return np.where(rejected, 0.2, risk).mean(axis=1)

    solved, of_the_paper, *trivial = np.transpose([costs(seed) for seed in (0, 2, 3, 4, 5)])
    assert solved.mean() < of_the_paper.mean() + 0.001
    assert (np.maximum(solved, of_the_paper + 0.002) < np.minimum(*trivial)).all()
