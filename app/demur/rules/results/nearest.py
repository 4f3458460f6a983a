"""The policy nearest to a refused one that should be accepted, chosen on the tune rows."""

import math

import numpy as np

from demur.arrays import Bools, Floats
from demur.rules.certify.bounds import tightest_limit
from demur.rules.certify.path import PathBuilder
from demur.rules.certify.trial import LabelledSample
from demur.rules.policy.fields import LARGEST
from demur.rules.policy.policy import Policy
from demur.rules.search.conflicts import conflict, without
from demur.rules.search.reference import Found, Search

SAFETY = 2.0  # Of each certified limit, so that the policy passes better than nine times in ten.


def propose(search: Search, builder: PathBuilder) -> Policy | None:
    """Loosen the limits in conflict by one factor, as little as leaves a rule with a margin.

    Then give every limit what that rule needs. None if a `fixed` limit would have to give way.
    """
    problem = search.reference.problem
    # A tighter `label_error` gives fewer labels to test it on, so a looser rule may need less.
    floors = (0,) if search.reference.is_plain[problem.certified].all() else (0.1, 0.4, 1, 3)
    needs = [need for floor in floors if (need := _needs(search, builder, floor)) is not None]
    if not needs:
        return None
    policy, scale = problem.policy, _strides(problem.limits)
    least = min(needs, key=lambda need: float((need / scale).sum()))
    for index in np.flatnonzero(least > problem.limits).tolist():
        most = 1 if problem.rates[index].is_share else LARGEST
        policy = policy.with_limit(index, min(_rounded_up(least[index]), most))
    return None if policy == problem.policy else policy


def _needs(search: Search, builder: PathBuilder, floor: float) -> Floats | None:
    """The limits (K,) that a safe rule needs, aiming at no ratio under `floor` of its limit."""
    problem, is_plain = search.reference.problem, search.reference.is_plain
    fixed = np.array([constraint.fixed for constraint in problem.policy.constraints])
    near = builder.unconstrained()
    for _ in range(2):  # The second time, with the bias seen near the answer.
        targets = builder.targets(near, np.full(len(fixed), SAFETY))
        free_ratio = ~is_plain & problem.certified & ~fixed
        targets[free_ratio] = floor * problem.limits[free_ratio]
        found = _loosened(search, targets, fixed)
        if found is None:
            return None
        near = builder.stop(found)
    needs = near.found.rates.copy()
    certify, confidence = (
        LabelledSample(problem, problem.evidence.certify),
        problem.policy.confidence,
    )
    for index, estimate in near.estimates.items():
        needs[index] = estimate.limit_for(SAFETY, confidence)
        if estimate.is_share:
            rows = certify.units(problem.rates[index].among)
            needs[index] = max(needs[index], tightest_limit(rows, confidence))
    return np.where(fixed, problem.limits, np.maximum(needs, problem.limits))


def _strides(limits: Floats) -> Floats:
    """What counts as loosening each limit by as much again."""
    return np.maximum(np.abs(limits), 0.01)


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
    stride[loose] = _strides(limits[loose])
    low, high = 0.0, float(((found.rates - limits)[loose] / stride[loose]).max())
    while high - low > 0.02 * (1 + low):
        middle = math.sqrt((1 + low) * (1 + high)) - 1
        closer = search.find(limits + middle * stride, leeway)
        found, low, high = (found, middle, high) if closer is None else (closer, low, middle)
    return found


def _rounded_up(limit: float) -> float:
    """To two figures, or to two decimals from 1 up, with a hair's breadth to spare."""
    digits = max(2, 1 - math.floor(math.log10(max(abs(limit), 1e-6))))
    scale = 10.0**digits
    return round(math.ceil((limit + 1e-3 * abs(limit)) * scale) / scale, digits)
