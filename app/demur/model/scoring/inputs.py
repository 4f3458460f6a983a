"""From encoded rows to what the networks and the mixtures take."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from demur.arrays import Bools, Floats, Ints
from demur.model.files import STORED_AS

Singles = NDArray[np.float32]

FARTHEST = 1e6  # Standard deviations. Past any real row, and its square is far from overflow.


@dataclass(frozen=True)
class Scaler:
    """The training rows' mean and standard deviation, (d,) each."""

    center: Floats
    scale: Floats

    def standardise(self, x: Floats) -> Floats:
        """(n, d) → (n, d), finite for any input. A missing value becomes the mean."""
        z = np.minimum(np.maximum(x - self.center, -self._limit), self._limit) / self.scale
        z[np.isnan(z)] = 0.0
        return z

    @cached_property
    def _limit(self) -> Floats:
        return FARTHEST * self.scale


@dataclass(frozen=True)
class NetworkInputs:
    """The networks' inputs: ramps, then category indicators, then flags for missing values.

    A ramp is (z − middle)·slope, held within ±limit. Each number has one long ramp, which is its
    standardised value, and a short one across each quantile bin: the piecewise-linear encoding
    of Gorishniy, Rubachev and Babenko (2022).
    """

    ramp_columns: Ints
    ramp_middles: Floats
    ramp_slopes: Floats
    ramp_limits: Floats = field(metadata={STORED_AS: "ramp_reaches"})
    category_columns: Ints
    category_codes: Floats
    missing_columns: Ints

    def never_missing(self, features: int) -> Bools:
        """(d,) the numbers that every train row had."""
        found = np.ones(features, bool)
        found[self.missing_columns] = found[self.category_columns] = False
        return found

    def expand(self, x: Floats, z: Floats) -> Singles:
        """Encoded rows and their standardised form, (n, d) each → (n, inputs)."""
        ramps = z.take(self.ramp_columns, axis=1)
        ramps -= self.ramp_middles
        ramps *= self.ramp_slopes
        # Rounding keeps the order of numbers, so clipping after it gives the same for less.
        low, high = self._bounds
        clipped = np.maximum(ramps.astype(np.float32), low)
        blocks = [np.minimum(clipped, high, out=clipped)]
        if len(self.category_columns):
            blocks.append(x.take(self.category_columns, axis=1) == self.category_codes)
        if len(self.missing_columns):
            blocks.append(np.isnan(x.take(self.missing_columns, axis=1)))
        return np.concatenate(blocks, axis=1, dtype=np.float32) if len(blocks) > 1 else clipped

    @cached_property
    def _bounds(self) -> tuple[Singles, Singles]:
        limits = self.ramp_limits.astype(np.float32)
        return -limits, limits
