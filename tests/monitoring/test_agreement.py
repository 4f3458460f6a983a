import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from demur.monitoring.agreement import measure_agreement

NAMES = np.array(["ok", "dent", "crack"])


def inspected_twice(rng, parts, slip):
    truth = rng.choice(3, parts, p=[0.7, 0.2, 0.1])
    both = np.where(rng.random((2, parts)) < slip, rng.integers(3, size=(2, parts)), truth)
    return list(zip(*NAMES[both].tolist(), strict=True))


@pytest.mark.parametrize("slip", [0.03, 0.3])
def test_kappa_is_cohen_s_and_its_interval_covers_the_truth(slip):
    rng = np.random.default_rng(0)
    many = inspected_twice(rng, 50_000, slip)
    truth = cohen_kappa_score(*zip(*many, strict=True))
    assert measure_agreement(many).kappa == pytest.approx(truth)
    intervals = [
        measure_agreement(inspected_twice(rng, 60, slip)).kappa_interval for _ in range(200)
    ]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.92


def test_a_few_parts_in_agreement_prove_little():
    found = measure_agreement([("ok", "ok")] * 8 + [("crack", "crack")] * 2)
    assert found.kappa == 1 and found.kappa_interval[0] < 0.5 and found.agreement_interval[0] < 0.7
    assert measure_agreement([("ok", "ok")]).kappa is None
