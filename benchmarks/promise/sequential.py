"""Wald's sequential probability ratio test of the promise, which stops as soon as it can tell.

Each draw multiplies the likelihood ratio of "broken at BAD_RISK" to "broken at RISK". By Ville's
inequality, a method that keeps the promise takes it up to 1 / FALSE_ALARM with probability at most
FALSE_ALARM, and one at BAD_RISK or worse takes it down to MISS with probability at most MISS.
"""

from collections.abc import Iterable
from typing import NamedTuple

from benchmarks.promise.simulation import RISK, Outcome

BAD_RISK = 0.25
MISS = 0.01
FALSE_ALARM = 5e-5  # About one in a thousand, over all the scenarios.


class Trial(NamedTuple):
    passed: bool
    outcomes: list[Outcome]


def sequential_test(outcomes: Iterable[Outcome]) -> Trial:
    """Takes as many outcomes as it needs: 20 if none is broken, and about 8 more for a break."""
    ratio, seen = 1.0, []
    for outcome in outcomes:
        seen.append(outcome)
        ratio *= BAD_RISK / RISK if outcome == "broken" else (1 - BAD_RISK) / (1 - RISK)
        if not MISS < ratio < 1 / FALSE_ALARM:
            return Trial(ratio <= MISS, seen)
    raise ValueError(f"{len(seen)} outcomes are too few to tell.")
