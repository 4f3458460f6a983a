"""The log-linear pool of the ensemble, the mixtures, the boosted trees and the forest."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from demur.arrays import Floats
from demur.model.scoring.logspace import softmax

SMALLEST = float(np.finfo(np.float64).smallest_subnormal)


@dataclass(frozen=True)
class Blend:
    """log p = log π + Σ_s w_s·(log(p_s + ε_s) − log π) + b + a constant, over S sources.

    weights     (S,) in the order of `registry.SOURCES`, less those that the model lacks
    floors      (S,) ε, which keeps a source that is wrongly sure from ruling a class out
    log_shares  (N,) log π. Sources that know nothing get no weight, and leave the class mix
    biases      (N,) b, for a source that another hand trained; None for 0
    tails       (S,) t, which adds t_s·log p_s, so that probabilities far below the floor keep
                their order; None for 0
    """

    weights: Floats
    floors: Floats
    log_shares: Floats
    biases: Floats | None = None
    tails: Floats | None = None

    def log_ratios(self, sources: Iterable[Floats]) -> Floats:
        """S posteriors (n, N) → (S, n, N), what each adds to the class mix at weight 1."""
        return np.log(np.array([*sources]) + self.floors[:, None, None]) - self.log_shares

    def posterior(self, sources: Iterable[Floats]) -> Floats:
        """S posteriors (n, N) → (n, N)."""
        sources = list(sources)
        pooled = (self.weights[:, None, None] * self.log_ratios(sources)).sum(axis=0)
        if self.tails is not None:
            pooled += (self.tails[:, None, None] * finite_log(np.array(sources))).sum(axis=0)
        if self.biases is not None:
            pooled += self.biases
        return softmax(self.log_shares + pooled)


def finite_log(probabilities: Floats) -> Floats:
    """The logarithm, with 0 taken for the smallest float."""
    logs: Floats = np.log(np.maximum(probabilities, SMALLEST))
    return logs
