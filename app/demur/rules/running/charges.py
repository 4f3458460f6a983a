"""What an audit is charged, so that the sum of the charges bounds the faults on all parts.

A part's excess u is fixed before it is drawn for audit, with probability a. For a stake λ,

    F = exp(λ·u) · (1 − [audited]·(1 − exp(−λ·u)) / a)

has mean 1 whatever u is, and is positive while λ·u < −log(1 − a). The product of the F is thus a
martingale, and by Ville's inequality it ever reaches 1/δ with probability at most δ. Otherwise

    Σ u  <  Σ_audits charge(u) + log(1/δ) / λ    at every moment at once.
"""

import math
from collections.abc import Sequence

import numpy as np

from demur.arrays import Floats

# λ·(the largest u) / a. A higher stake shrinks the last term, and makes each find dearer.
STAKE, MOST_STAKE = 0.3, 0.6
# Of δ. Later stakes share the rest, so that the chances of being wrong add up to δ at most.
_FIRST_SHARE = 0.9


def charge(excess: Floats, audit: float | Floats, stake: float | Floats) -> Floats:
    """It rises with the excess, so an audit with no outcome can be charged at its worst.

    `audit` is the part's own chance of being drawn. At 1, the charge is the excess itself.
    """
    sampled = -np.log1p(np.expm1(-stake * excess) / audit) / stake
    return np.where(audit >= 1, excess, sampled)


def choose_stakes(stakes: Sequence[float], audit: float, span: float) -> tuple[float, ...]:
    """An account's stakes so far, and a new one if the last is too high for this audit share."""
    if stakes and stakes[-1] * span <= MOST_STAKE * audit * (1 + 1e-9):
        return tuple(stakes)
    return (*stakes, STAKE * audit / span)


def sampling_margin(stakes: Sequence[float], confidence: float) -> float:
    """By how many faults the charges may fall short, over the runs of parts under these stakes."""
    margin = 0.0
    for earlier, stake in enumerate(stakes):
        share = (1 - _FIRST_SHARE) / (earlier * (earlier + 1)) if earlier else _FIRST_SHARE
        margin -= math.log(share * (1 - confidence)) / stake
    return margin
