"""The order of the tests wastes little."""

import numpy as np
import pytest
from scipy.special import softmax

from demur.rules.certify.path import PathBuilder
from tests.rules.worlds import evidence_of, limit, random_evidence, solve

LIMITS = limit("confusion", 0.01, "w1", "w3"), limit("review", 0.15)


def rare_cracks(seed):
    """Three Gaussians, of which w3 is good and common. As in a blend, no probability is near 0."""
    rng, shares = np.random.default_rng(seed), np.array([0.12, 0.13, 0.75])
    means = np.array([[4.6, -1.0], [2.5, 3.0], [0.0, 0.0]])
    x = means[rng.choice(3, size=8000, p=shares)] + rng.standard_normal((8000, 2))
    posterior = softmax(np.log(shares) - np.square(x[:, None] - means).sum(axis=2) / 2, axis=1)
    posterior = (posterior + 1e-4) / (1 + 3e-4)
    return evidence_of(posterior[:3000], posterior[3000:], seed)


@pytest.mark.parametrize("seed", range(4))
def test_a_jump_in_review_between_two_stops_does_not_end_the_path(seed):
    """The safest stops call half of the good parts cracked, at a cost of about 0.5."""
    assert solve(rare_cracks(seed), *LIMITS, costs={"reject": 0.2}).result.cost < 0.05


def test_a_stray_rule_is_not_issued_though_it_passes(monkeypatch):
    strays = []

    def is_stray(_builder, candidate):
        strays.extend([candidate.rule] if candidate.between else [])
        return candidate.between is not None

    monkeypatch.setattr(PathBuilder, "is_stray", is_stray)
    for seed in range(4):
        rule = solve(random_evidence(seed), limit("error", 0.05)).rule
        assert not any(rule is stray for stray in strays)
    assert strays
