"""Calibrates another model's probabilities on the tune rows."""

import numpy as np
from scipy.optimize import minimize

from demur.arrays import Floats, Ints
from demur.model.blend import Blend
from demur.model.logspace import log_sum_exp

# The weight, the floor's logarithm and the shift, each with a Gaussian prior and its bounds.
PRIOR = np.array([1.0, np.log(1e-4), 0.0])
SPREADS = np.array([1.0, 5.0, 1.0])
BOUNDS = [(0.0, np.inf), (np.log(1e-10), np.log(0.1)), (-np.inf, np.inf)]
BIAS_SPREAD = 0.3


def fit_score_blend(given: Floats, labels: Ints, shares: Floats) -> Blend:
    """A blend of the one source `given` (n, N), by log loss.

    The weight is an inverse temperature. The floor says what a probability that was rounded to 0
    is worth. The biases are a shift along log π, which a model trained on rebalanced classes
    needs, and a small term for each class.
    """
    log_shares, rows = np.log(shares), np.arange(len(labels))
    prior = np.concatenate([PRIOR, np.zeros(len(shares))])
    spreads = np.concatenate([SPREADS, np.full(len(shares), BIAS_SPREAD)])

    def blend(values: Floats) -> Blend:
        return Blend(
            values[:1], np.exp(values[1:2]), log_shares, values[2] * log_shares + values[3:]
        )

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        weight, floor, shift = values[0], np.exp(values[1]), values[2]
        log_ratios = np.log(given + floor) - log_shares
        logits = (1 + shift) * log_shares + weight * log_ratios + values[3:]
        log_posterior = logits - log_sum_exp(logits)
        residuals = np.exp(log_posterior)
        residuals[rows, labels] -= 1
        by_class = residuals.sum(axis=0)
        slopes = [
            np.vdot(residuals, log_ratios),
            weight * floor * np.sum(residuals / (given + floor)),
            by_class @ log_shares,
        ]
        strain = (values - prior) / spreads
        loss = -log_posterior[rows, labels].sum() + 0.5 * strain @ strain
        return loss / len(rows), (np.concatenate([slopes, by_class]) + strain / spreads) / len(rows)

    bounds = BOUNDS + [(-np.inf, np.inf)] * len(shares)
    return blend(minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds).x)
