"""Another model's class probabilities, which stand in for the networks of a `--scores` model."""

from dataclasses import dataclass

import numpy as np

from demur.arrays import Floats, Ints

LEAST = 1e-12  # So that a probability of 0 has a logit.


@dataclass(frozen=True)
class ExternalScores:
    """columns  (C, N) the feature that holds each member's probability of each class"""

    columns: Ints

    @property
    def members(self) -> int:
        return len(self.columns)

    def logits(self, x: Floats) -> Floats:
        """(n, d) → (C, n, N), finite for any input. A softmax makes each set sum to 1 again."""
        probabilities = np.fmin(np.fmax(x[:, self.columns], LEAST), 1.0)
        return np.ascontiguousarray(np.log(probabilities).swapaxes(0, 1))
