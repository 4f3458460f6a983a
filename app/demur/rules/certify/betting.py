"""A finite-sample upper bound on a sum of means of bounded, independent values.

Stratum s has n_s values x ≤ top_s with mean m_s. For any centres c_s and stake θ fixed beforehand,
with θ·(top_s − c_s) < n_s,

    E = exp(θ·Σ_s (m_s − c_s)) · Π_i (1 + θ·(c_s − x_i) / n_s)

has expectation at most 1, because each factor has mean 1 + u and (1 + u)·exp(−u) ≤ 1. By Markov's
inequality E < 1/α with probability 1 − α, which rearranges to the bound. It adapts to the
variance, and makes no normal approximation. The centres and the stake come from a pilot sample.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from demur.arrays import Floats, Ints

# The stakes to choose from, as shares of the largest that is allowed.
_STAKES = np.concatenate([np.geomspace(0.002, 0.5, 17), [0.65, 0.8, 0.9, 0.97]])
# The pilot is taken to hold this much of one worst value, so that a faultless pilot stakes less.
_CAUTION = 0.25


@dataclass(frozen=True)
class Strata:
    """`values` (n,), each one's `stratum` (n,), and the most (S,) that each stratum can hold."""

    values: Floats
    stratum: Ints
    tops: Floats

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.stratum, minlength=len(self.tops)).astype(np.float64)

    @cached_property
    def means(self) -> Floats:
        sums = np.bincount(self.stratum, self.values, len(self.tops))
        means: Floats = np.where(self.sizes > 0, sums / np.maximum(self.sizes, 1), self.tops)
        return means


@dataclass(frozen=True)
class Bet:
    """`width` is how far the bound should exceed the mean, and `variance` is the mean's."""

    centres: Floats
    stake: float
    width: float
    variance: float


def plan_bet(pilot: Strata, sizes: Floats, alpha: float) -> Bet:
    """The bet with the lowest bound on samples of `sizes` (S,) that look like the pilot."""
    seen = sizes > 0
    centres = np.where(pilot.sizes > 0, pilot.means, np.minimum(pilot.tops, 0))
    headroom = (pilot.tops - centres)[seen] / sizes[seen]
    unseen = float((pilot.tops - centres)[~seen].sum())
    if not headroom.size or headroom.max() <= 1e-12:
        return Bet(centres, 0.0, unseen, 0.0)

    # The pilot's deviations, each standing for `copies` of the sample's, and the cautionary ones.
    kept = seen[pilot.stratum]
    stratum = pilot.stratum[kept]
    deviations = np.append((pilot.values[kept] - centres[stratum]) / sizes[stratum], headroom)
    per_row = sizes / (pilot.sizes + 1)
    copies = np.append(per_row[stratum], _CAUTION * per_row[seen] / seen.sum())
    deviations, alike = np.unique(deviations, return_inverse=True)
    copies = np.bincount(alike, copies).astype(np.float64)

    stakes = _STAKES / headroom.max()
    bets = stakes[:, None] * deviations
    widths = (-math.log(alpha) - (np.log1p(-bets) + bets) @ copies) / stakes
    best = widths.argmin()
    return Bet(
        centres, float(stakes[best]), float(widths[best]) + unseen, float(copies @ deviations**2)
    )


def bet_bound(sample: Strata, pilot: Strata, alpha: float) -> float:
    """An upper bound on Σ_s m_s that fails with probability at most α, whatever the pilot."""
    sizes, worst = sample.sizes, float(sample.tops.sum())
    bet = plan_bet(replace(pilot, tops=sample.tops), sizes, alpha)
    if not bet.stake:
        return worst
    gains = bet.stake * (bet.centres[sample.stratum] - sample.values) / sizes[sample.stratum]
    base = np.where(sizes > 0, bet.centres, sample.tops).sum()
    return min(worst, float(base + (-math.log(alpha) - np.log1p(gains).sum()) / bet.stake))
