"""Lorieul's learned rejector (eq. 10 and 11): a cubic logistic model on the (μ_p, v_p) plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from demur.arrays import Floats

DEGREE = 3
POWERS = np.arange(DEGREE + 1)


@dataclass(frozen=True)
class Rejector:
    """logit P(error) = Σ_ij coefficients[i, j]·μ^i·v^j, with μ and v mapped onto [−1, 1].

    low, high     (2,) the corners of the region of the plane that the tune rows cover. Points
                  outside it move to its edge, since a cubic is not to be trusted there
    coefficients  (4, 4), zero where i + j > 3
    """

    low: Floats
    high: Floats
    coefficients: Floats

    def powers(self, plane: Floats) -> Floats:
        """(n, 2) → (n, 2, 4), the powers 0 to 3 of each mapped coordinate."""
        inside = np.minimum(np.maximum(plane, self.low), self.high)
        mapped = (inside - self.low) * self._scale - 1
        return mapped[:, :, None] ** POWERS

    def safety(self, plane: Floats) -> Floats:
        """(n, 2) → (n,), one minus the probability of an error."""
        powers = self.powers(plane)
        safety: Floats = expit(-np.vecdot(powers[:, 0] @ self.coefficients, powers[:, 1]))
        return safety

    @cached_property
    def _scale(self) -> Floats:
        return 2 / (self.high - self.low)
