"""Sums of probabilities held as logarithms, over the last axis.

scipy.special has both, at several times the cost for a single row.
"""

import numpy as np

from demur.arrays import Floats


def log_sum_exp(log_values: Floats) -> Floats:
    """log Σ exp, with the last axis kept at length 1."""
    peak = log_values.max(axis=-1, keepdims=True)
    total: Floats = peak + np.log(np.exp(log_values - peak).sum(axis=-1, keepdims=True))
    return total


def softmax(logits: Floats) -> Floats:
    """Probabilities in proportion to exp(logits)."""
    values: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    values /= values.sum(axis=-1, keepdims=True)
    return values
