"""The order in which rules are put to the test: from the likeliest to pass to the cheapest.

Learn-then-Test keeps its promise for any order fixed before the certify rows are seen, so nothing
here may look at them. A good order only wastes less.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import log_ndtr

from demur.arrays import Floats
from demur.rules.certify.pass_chance import PassEstimate, PassEstimator
from demur.rules.rule.rule import Rule
from demur.rules.search.reference import NO_LIMIT, Found, Search

_SAFETIES = (5, 4, 3.2, 2.6, 2.1, 1.6, 1.1, 0.6, 0.1, -0.4, -0.9, -1.5, -2.1, -2.8)
_LEEWAY = 0.1  # In safety.
_BETWEEN = 5  # Rules tested from one stop to the next.

# −d/du log Φ(u) for a safety u: how much of the chance to pass a little more risk costs.
_GRID = np.linspace(6, -3, 91)
_LOG_HAZARD = -(_GRID**2) / 2 - log_ndtr(_GRID)


@dataclass(frozen=True)
class Stop:
    """A solved rule on the path, with the forecast of each constraint that will be tested."""

    found: Found
    estimates: dict[int, PassEstimate]

    @property
    def log_chance(self) -> float:
        """Of passing every test."""
        return sum(float(log_ndtr(estimate.safety)) for estimate in self.estimates.values())


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rule to test: that of a stop, or one on the way `towards` a stop."""

    rule: Rule
    towards: Stop | None = None


class PathBuilder:
    """Only the constraints in `tested` move along the path; the others stay at their limits."""

    def __init__(self, search: Search, estimator: PassEstimator, tested: list[int]) -> None:
        self._search, self._estimator, self._tested = search, estimator, tested
        self._limits = search.reference.problem.limits

    def stop(self, found: Found) -> Stop:
        return Stop(found, self._estimator.estimate(found, self._tested))

    def unconstrained(self) -> Stop:
        found = self._search.find(np.full(len(self._limits), NO_LIMIT), np.zeros(len(self._limits)))
        assert found is not None
        return self.stop(found)

    def unbiased_limits(self, near: Stop) -> Floats:
        """The expected rates at which the true ones should be at their limits."""
        limits = self._limits.copy()
        for index, estimate in near.estimates.items():
            limits[index] = estimate.as_expected(limits[index])
        return limits

    def targets(self, near: Stop, safeties: Floats) -> Floats:
        limits = self._limits.copy()
        for index, estimate in near.estimates.items():
            limits[index] = estimate.target(safeties[index])
        return limits

    def nominal(self) -> Stop | None:
        """A rule at the limits themselves, by the posterior or failing that by the tune labels."""
        free = self.unconstrained()
        leeway = self._leeway(free, np.zeros(len(self._limits)))
        found = self._search.find(self._limits, leeway) or self._search.find(
            self.unbiased_limits(free), leeway
        )
        return None if found is None else self.stop(found)

    def build(self, nominal: Stop) -> list[Stop]:
        """Stops from the safest on, each cheaper and less safe than the one before."""
        stops: list[Stop] = []
        safeties = np.full(len(self._limits), float(_SAFETIES[0]))
        for lead in _SAFETIES:
            near = stops[-1] if stops else nominal
            safeties = np.minimum(safeties, self._spread(lead, near) if stops else lead)
            # The first stop is far from the nominal rule, so its bias takes a few solves to learn.
            for _ in range(1 if stops else 4):
                found = self._solve(near, nominal, safeties)
                if found is None:
                    break
                near = self.stop(found)
                stops.append(near)
                if min(estimate.safety for estimate in near.estimates.values()) > lead - 1:
                    break
            if stops and _is_slack(near, self._tested):
                break
        return _undominated([*stops, nominal])

    def is_stray(self, candidate: Candidate) -> bool:
        """Whether a rule between two stops breaks an estimated limit, or is less safe than both.

        Rates are not linear in the multipliers. Where a reject and a label all but tie, the share
        sent to review can double half way, and its failure would hide every cheaper rule behind it.
        """
        if candidate.towards is None:
            return False
        reference = self._search.reference
        found = reference.found(candidate.rule)
        estimated = np.where(reference.problem.certified, NO_LIMIT, self._limits)
        if not reference.keeps(found.rates, estimated):
            return True
        return self.stop(found).log_chance < candidate.towards.log_chance

    def _solve(self, near: Stop, nominal: Stop, safeties: Floats) -> Found | None:
        targets = self.targets(near, safeties)
        # A ratio's test gains power with the labels given. A target set by the count of a rule
        # that gives few would lead to a rule that gives fewer.
        is_plain = self._search.reference.is_plain
        targets = np.where(is_plain, targets, np.maximum(targets, self.targets(nominal, safeties)))
        leeway = self._leeway(near, safeties)
        return self._search.find(targets + leeway / 2, leeway)

    def _leeway(self, near: Stop, safeties: Floats) -> Floats:
        return self.targets(near, safeties - _LEEWAY) - self.targets(near, safeties + _LEEWAY)

    def _spread(self, lead: float, near: Stop) -> Floats:
        """Give each constraint its own margin: a wide one where that costs little.

        The likeliest rule to pass, at a given cost, has each constraint's hazard in proportion to
        the price of its margin. The dearest gets the safety `lead`.
        """
        safeties = np.full(len(self._limits), lead)
        prices = near.found.rule.multipliers * self._leeway(near, safeties)
        if prices.max() <= 0:
            return safeties
        hazard = np.interp(-lead, -_GRID, _LOG_HAZARD) + np.log(prices / prices.max() + 1e-300)
        # A limit that is slack here may bind at the next stop, so its safety stays near `lead`.
        safeties[:] = np.interp(hazard, _LOG_HAZARD, _GRID)
        return safeties.clip(max=max(lead, 0) + 2.5)


def candidates(stops: list[Stop]) -> Iterator[Candidate]:
    """The rules to test, in order: the stops, and between them rules that take no solve."""
    yield Candidate(stops[0].found.rule)
    for earlier, later in pairwise(stops):
        steps = _BETWEEN if later.log_chance < math.log(0.97) else 2
        for step in range(1, steps):
            yield Candidate(earlier.found.rule.towards(later.found.rule, step / steps), later)
        yield Candidate(later.found.rule)


def _is_slack(stop: Stop, tested: list[int]) -> bool:
    """Whether no tested limit binds, so that looser ones would give the same rule."""
    rule = stop.found.rule
    return rule.criterion is None and not rule.multipliers[tested].any()


def _undominated(stops: list[Stop]) -> list[Stop]:
    """Of stops that answer alike, the least strained is kept: another may sit on a tie."""

    def rank(stop: Stop) -> tuple[float, float, float]:
        return stop.found.cost, -stop.log_chance, float(stop.found.rule.multipliers.sum())

    kept: list[Stop] = []
    for stop in sorted(stops, key=rank):
        if not kept or stop.log_chance > kept[-1].log_chance:
            kept.append(stop)
    return kept[::-1]
