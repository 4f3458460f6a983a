"""Evidence with known truth, for the solver's tests."""

import numpy as np

from demur.model.evidence import Evidence, HeldOut
from demur.model.scoring.scores import Scores
from demur.rules.policy.policy import Policy
from demur.rules.solver import solve_policy


def random_posteriors(rng, rows, classes, sharpness=3.0):
    odds = np.exp(sharpness * rng.standard_normal((rows, classes)))
    return odds / odds.sum(axis=1, keepdims=True)


def draw_labels(rng, posterior):
    return (rng.random((len(posterior), 1)) > posterior.cumsum(axis=1)[:, :-1]).sum(axis=1)


def scores_of(posterior, novelty=None):
    return Scores({"blend": posterior}, {"prob_mean": posterior.max(axis=1) - 0.5}, novelty=novelty)


def held_out(posterior, labels, lots=None):
    return HeldOut(scores_of(posterior), np.asarray(labels), lots)


def evidence_of(tune, certify=None, seed=0, names=None):
    """A calibrated model: labels are drawn from the posteriors."""
    rng = np.random.default_rng(seed)
    certify = tune if certify is None else certify
    return Evidence(
        classes=tuple(names or (f"w{index + 1}" for index in range(tune.shape[1]))),
        class_shares=tune.mean(axis=0),
        tune=held_out(tune, draw_labels(rng, tune)),
        certify=held_out(certify, draw_labels(rng, certify)),
        table_rows=4 * len(certify),
    )


def random_evidence(seed=0, classes=4, tune=1500, certify=2500, sharpness=3.0):
    rng = np.random.default_rng(seed)
    return evidence_of(
        random_posteriors(rng, tune, classes, sharpness),
        random_posteriors(rng, certify, classes, sharpness),
        seed + 1,
    )


def limit(rate, most, of=None, said=None, **more):
    return {"rate": rate, "max": most, "class": of, "as": said, **more}


def policy_of(*constraints, **fields):
    return Policy.model_validate({"constraints": list(constraints), **fields})


def solve(evidence, *constraints, **fields):
    return solve_policy(evidence, policy_of(*constraints, **fields), seconds=120)
