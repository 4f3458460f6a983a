"""A rate as a linear function of a tally."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from demur.arrays import Bools, Floats


@dataclass(frozen=True)
class Mean:
    """The mean of `charges` (F, N) over the rows whose true class is `among` (N,)."""

    charges: Floats
    among: Bools

    def coefficients(self, mass: Floats, priors: Floats | None) -> Floats:
        """α (F, N), such that Σ α·tally is this mean on rows with class totals `mass` (N,).

        Classes weigh as they do in the rows, or as `priors` says. One with no row adds nothing.
        """
        weights = self.among * (mass if priors is None else priors) * (mass > 0)
        per_row = weights / np.maximum(mass * weights.sum(), 1e-300)
        coefficients: Floats = self.charges * per_row
        return coefficients


@dataclass(frozen=True)
class Rate:
    """A sum of means, or for `label_error` one mean over another, `per`.

    A rate that `is_share` counts rows, so that its observed value is a binomial proportion.
    """

    means: tuple[Mean, ...]
    per: Mean | None = None
    is_share: bool = False

    @classmethod
    def overall(cls, charges: Floats) -> Self:
        return cls((Mean(charges, np.ones(charges.shape[1], dtype=bool)),))

    @property
    def among(self) -> Bools:
        """The true classes (N,) whose rows bear on the rate."""
        return np.asarray(np.any([mean.among for mean in self.means], axis=0))

    def coefficients(self, mass: Floats, priors: Floats | None) -> Floats:
        total: Floats = np.sum([mean.coefficients(mass, priors) for mean in self.means], axis=0)
        return total

    def value(self, tally: Floats, mass: Floats, priors: Floats | None) -> float | None:
        """The rate in a tally, or None where no row stands behind it."""
        if not all(mass @ mean.among for mean in self.means):
            return None
        value = float(np.vdot(self.coefficients(mass, priors), tally))
        if self.per is None:
            return value
        per = float(np.vdot(self.per.coefficients(mass, priors), tally))
        return value / per if per > 0 else None
