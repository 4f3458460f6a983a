"""Carries posteriors from the class mix that they were trained on to that of the line."""

from dataclasses import dataclass

from demur.arrays import Floats


@dataclass(frozen=True)
class PriorShift:
    """`ratios` (N,) are the line's class shares over those of the training rows."""

    ratios: Floats

    def apply(self, posterior: Floats) -> Floats:
        """(n, N) → (n, N), by Bayes' rule."""
        joint: Floats = posterior * self.ratios
        joint /= joint.sum(axis=1, keepdims=True)
        return joint
