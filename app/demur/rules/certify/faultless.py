"""The lowest limit on a share that a rule with no fault on any held-out row would pass."""

import numpy as np

from demur.arrays import Bools, Ints
from demur.model.evidence import Evidence, HeldOut
from demur.rules.certify.betting import Strata, bet_bound
from demur.rules.certify.bounds import tightest_limit


def faultless_limit(evidence: Evidence, among: Bools, confidence: float) -> float:
    """For a share of the rows of the classes `among` (N,). It is 1 if they have no certify row.

    Lots are tested by a bet, which allows for the largest of them. That takes a higher limit than
    as many single rows would.
    """
    sizes, pilot = (_unit_sizes(rows, among) for rows in (evidence.certify, evidence.tune))
    low = tightest_limit(len(sizes), confidence)
    if evidence.certify.lots is None or not len(sizes):
        return low
    typical = pilot.mean() if len(pilot) else 1
    largest = max(sizes.max(), pilot.max(initial=1))

    def strata(lots: Ints, limit: float) -> Strata:
        """What `Trial.strata` gives for lots without a fault."""
        top = limit + (1 - limit) * largest / typical
        return Strata(limit - limit * lots / typical, np.zeros_like(lots), np.array([top]))

    high = 1.0
    while high > 1.001 * low:
        limit = (low * high) ** 0.5
        passes = bet_bound(strata(sizes, limit), strata(pilot, limit), 1 - confidence) <= limit
        low, high = (low, limit) if passes else (limit, high)
    return high


def _unit_sizes(rows: HeldOut, among: Bools) -> Ints:
    sizes: Ints = np.unique(rows.units[among[rows.labels]], return_counts=True)[1]
    return sizes
