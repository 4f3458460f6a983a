"""The policy nearest to a refused one that should be accepted, chosen on the tune rows."""

import math

import numpy as np

from demur.arrays import Bools, Floats
from demur.rules.conflicts import conflict, without
from demur.rules.path import PathBuilder, Stop
from demur.rules.policy import Policy
from demur.rules.reference import Found, Search

SAFETY = 2.0  # Of each certified limit, so that the policy passes better than nine times in ten.


def propose(search: Search, builder: PathBuilder) -> Policy | None:
    """Loosen the limits in conflict by one factor, as little as leaves a rule with a margin.

    Then give every limit what that rule needs. None if a `fixed` limit would have to give way.
    """
    problem = search.reference.problem
    policy = problem.policy
    fixed = np.array([constraint.fixed for constraint in policy.constraints])
    near = builder.unconstrained()
    for _ in range(2):  # The second time, with the bias seen near the answer.
        found = _loosened(search, builder.targets(near, np.full(len(fixed), SAFETY)), fixed)
        if found is None:
            return None
        near = builder.stop(found)

    for index in np.flatnonzero(~fixed).tolist():
        needed = _needed(near, index, policy.confidence)
        if needed > problem.limits[index]:
            is_share = problem.rates[index].is_share
            policy = policy.with_limit(index, min(_rounded_up(needed), 1 if is_share else 1e6))
    return None if policy == problem.policy else policy


def _needed(stop: Stop, index: int, confidence: float) -> float:
    if index in stop.forecasts:
        return stop.forecasts[index].limit_for(SAFETY, confidence)
    return float(stop.found.rates[index])


def _loosened(search: Search, limits: Floats, fixed: Bools) -> Found | None:
    leeway = 0.02 * np.abs(limits)
    loose: list[int] = []
    while (found := search.find(without(limits, loose), leeway)) is None:
        more = [index for index in conflict(search, without(limits, loose)) if not fixed[index]]
        if not more:
            return None
        loose += more
    if not loose:
        return found

    stride = np.zeros(len(limits))
    stride[loose] = np.maximum(np.abs(limits[loose]), 0.01)
    low, high = 0.0, float(((found.rates - limits)[loose] / stride[loose]).max())
    while high - low > 0.02 * (1 + low):
        middle = math.sqrt((1 + low) * (1 + high)) - 1
        closer = search.find(limits + middle * stride, leeway)
        found, low, high = (found, middle, high) if closer is None else (closer, low, middle)
    return found


def _rounded_up(limit: float) -> float:
    """To two figures, or to two decimals from 1 up, with a hair's breadth to spare."""
    digits = max(2, 1 - math.floor(math.log10(max(abs(limit), 1e-6))))
    return round(math.ceil((limit + 1e-3 * abs(limit)) * 10**digits) / 10**digits, digits)
