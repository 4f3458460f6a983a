"""The log-linear pool of the ensemble, the mixtures and the trees."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from demur.arrays import Floats
from demur.model.logspace import softmax


@dataclass(frozen=True)
class Blend:
    """log p = log π + Σ_s w_s·(log(p_s + ε_s) − log π) + b + a constant, over S sources.

    weights     (S,) for the ensemble, the mixtures and the trees, less those that the model lacks
    floors      (S,) ε, which keeps a source that is wrongly sure from ruling a class out
    log_shares  (N,) log π. Sources that know nothing get no weight, and leave the class mix
    biases      (N,) b, for a source that another hand trained; None for 0
    """

    weights: Floats
    floors: Floats
    log_shares: Floats
    biases: Floats | None = None

    def log_ratios(self, sources: Iterable[Floats]) -> Floats:
        """S posteriors (n, N) → (S, n, N), what each adds to the class mix at weight 1."""
        return np.log(np.array([*sources]) + self.floors[:, None, None]) - self.log_shares

    def posterior(self, sources: Iterable[Floats]) -> Floats:
        """S posteriors (n, N) → (n, N)."""
        pooled = (self.weights[:, None, None] * self.log_ratios(sources)).sum(axis=0)
        if self.biases is not None:
            pooled += self.biases
        return softmax(self.log_shares + pooled)
