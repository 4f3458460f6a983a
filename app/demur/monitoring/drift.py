"""Descriptions of how a line's rows differ from the table's. They raise no alarm."""

from typing import NamedTuple

import numpy as np

from demur.arrays import Floats
from demur.model.scoring.inputs import Scaler

_MAX_STEPS = 500
_TOLERANCE = 1e-6
_FARTHEST = 10.0  # Standard deviations: one wild row must not make a feature the most moved.


class Movement(NamedTuple):
    """By feature (d,), on the training rows' scale. NaN where no row has a value.

    shift    of the mean, in standard deviations
    spread   the standard deviation, where 1 is unchanged
    missing  the share of rows with no value
    """

    shift: Floats
    spread: Floats
    missing: Floats


def estimate_mix(posterior: Floats, shares: Floats) -> Floats:
    """The class mix (N,) that makes the rows likeliest, by EM (Saerens, Latinne and Decaestecker).

    `posterior` (n, N) assumes the mix `shares`. The classes themselves must look as they did. One
    pseudo-count, shared among the classes, keeps every estimate above 0.
    """
    likelihood, mix = posterior / shares, shares
    for _ in range(_MAX_STEPS):
        rows = mix * ((1 / (likelihood @ mix)) @ likelihood)
        mix, earlier = (rows + 1 / len(mix)) / (len(posterior) + 1), mix
        if np.abs(mix - earlier).max() < _TOLERANCE:
            break
    return mix


def measure_movement(x: Floats, scaler: Scaler) -> Movement:
    """How far each feature of the encoded rows (n, d) is from the training rows."""
    present = ~np.isnan(x)
    z = scaler.standardise(x).clip(-_FARTHEST, _FARTHEST)
    counts = np.where(present.any(axis=0), present.sum(axis=0), np.nan)
    shift = z.sum(axis=0) / counts
    spread = np.sqrt((np.square(z - shift) * present).sum(axis=0) / counts)
    return Movement(shift, spread, 1 - present.mean(axis=0))
