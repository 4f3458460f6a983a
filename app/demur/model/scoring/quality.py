"""How good a posterior is on labelled rows."""

import numpy as np

from demur.arrays import Bools, Floats, Ints


def risk_coverage_curve(safety: Floats, wrong: Bools) -> tuple[Floats, Floats]:
    """Coverage, and the error among the rows answered, as a threshold on `safety` falls.

    Rows that tie enter together, so their order cannot change the curve.
    """
    _, ranks, sizes = np.unique(-safety, return_inverse=True, return_counts=True)
    answered = np.cumsum(sizes)
    return answered / len(safety), np.cumsum(np.bincount(ranks, weights=wrong)) / answered


def risk_coverage_area(safety: Floats, wrong: Bools) -> float:
    """The area under the risk-coverage curve. Lower is better."""
    coverage, risk = risk_coverage_curve(safety, wrong)
    return float(np.diff(coverage, prepend=0.0) @ risk)


def log_loss(posterior: Floats, labels: Ints) -> float:
    """Mean −log p(true class) in nats, with p taken as 1e-15 at the least."""
    return float(-np.log(posterior[np.arange(len(labels)), labels].clip(min=1e-15)).mean())


def measure_quality(posterior: Floats, labels: Ints) -> dict[str, float]:
    """Accuracy, log loss, and the risk-coverage area of the top probability."""
    wrong = posterior.argmax(axis=1) != labels
    return {
        "accuracy": float(1 - wrong.mean()),
        "log_loss": log_loss(posterior, labels),
        "risk_coverage_area": risk_coverage_area(posterior.max(axis=1), wrong),
    }
