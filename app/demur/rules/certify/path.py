"""The rules to put to the test, solved outwards from the one with even odds of passing.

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
from demur.rules.certify.pass_chance import PassEstimator
from demur.rules.certify.sequence import Stop, cost_cap, in_order, position, undominated
from demur.rules.rule.rule import Rule
from demur.rules.search.reference import NO_LIMIT, Found, Search

# The safeties to solve for, each that of passing all the tests together.
_CHEAPER = (0.0, -1.0, -2.5)
_SAFER = (1.0, 2.2, 4.5)
_SAFE_ENOUGH = 3.2  # A path that begins with this safety is not stretched.
# How far from its safety a solve may land, at even odds and for each unit of safety from there.
_LEEWAY, _LEEWAY_GROWTH = 0.1, 0.1
_SETTLED = 0.5  # A rule this near to the safeties that it calls for is not solved again.
_WIDEST = 2.0  # How much more safety a limit gets where that costs nothing.
_STRETCH, _STRETCHES = 3.0, 5
_BETWEEN = 6  # Rules tested from one stop to the next.
_STRAY = 0.1  # The log chance that a rule between two stops may put at risk, beyond theirs.

# −d/du log Φ(u) for a safety u: how much of the chance to pass a little more risk costs.
_GRID = np.linspace(7, -3, 101)
_LOG_HAZARD = -(_GRID**2) / 2 - log_ndtr(_GRID)


@dataclass(frozen=True, eq=False)
class RuleToTest:
    """A rule to test: that of a stop, or one on the way `between` two stops."""

    rule: Rule
    between: tuple[Stop, Stop] | None = None


class PathBuilder:
    """Only the constraints in `tested` move along the path; the others stay at their limits."""

    def __init__(self, search: Search, estimator: PassEstimator, tested: list[int]) -> None:
        self.search, self.estimator, self.tested = search, estimator, tested
        self._limits = search.reference.problem.limits

    def stop(self, found: Found) -> Stop:
        return Stop(found, *self.estimator.estimate(found, self.tested))

    def unconstrained(self) -> Stop:
        found = self.search.find(np.full(len(self._limits), NO_LIMIT), np.zeros(len(self._limits)))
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
        found = self.search.find(self._limits, leeway) or self.search.find(
            self.unbiased_limits(free), leeway
        )
        return None if found is None else self.stop(found)

    def build(self, nominal: Stop) -> list[Stop]:
        """Stops from the safest on, each cheaper and less safe than the one before."""
        solved = [nominal]
        for level in _CHEAPER:
            solved += self._settle(level, solved[-1], nominal, 3 if len(solved) == 1 else 1)
            if len(solved) > 1 and _is_slack(solved[-1], self.tested):
                break
        reached = 0.0
        for level in _SAFER:
            if self._reaches(level, solved, nominal):
                reached = level
                continue
            # The last of the safety that is worth its cost lies between the two levels.
            for _ in range(2 if reached < 2 else 0):
                middle = (reached + level) / 2
                is_reached = self._reaches(middle, solved, nominal)
                reached, level = (middle, level) if is_reached else (reached, middle)
            break
        return in_order(solved + self._stretched(in_order(solved)))

    def is_stray(self, candidate: RuleToTest) -> bool:
        """Whether a rule between two stops breaks an estimated limit, or risks more than both.

        Rates are not linear in the multipliers. Where a reject and a label all but tie, the share
        sent to review can double half way, and its failure would hide every cheaper rule behind it.
        """
        if candidate.between is None:
            return False
        found = self.search.reference.found(candidate.rule)
        if not self._keeps_estimated(found):
            return True
        earlier, later = candidate.between
        risked = np.minimum(earlier.log_chances, later.log_chances)
        beyond = np.maximum(risked - self.stop(found).log_chances, 0).sum()
        return bool(beyond > min(_STRAY, -risked.sum()))

    def reached_by(self, stops: list[Stop], share: float) -> Found:
        """The rule that the tests should get to, in `share` of the solves that are accepted."""
        whole, part = divmod(position(stops, share), 1)
        earlier = stops[int(whole)]
        if not part:
            return earlier.found
        later = stops[int(whole) + 1]
        rule = _between(earlier, later, part)
        if self.is_stray(RuleToTest(rule, (earlier, later))):
            return (earlier if part < 0.5 else later).found
        return self.search.reference.found(rule)

    def _keeps_estimated(self, found: Found) -> bool:
        reference = self.search.reference
        estimated = np.where(reference.problem.tested, NO_LIMIT, self._limits)
        return bool(reference.keeps(found.rates, estimated))

    def _stretched(self, stops: list[Stop]) -> list[Stop]:
        """Safer stops yet, by larger multipliers, for as long as they are not too dear.

        An overconfident model expects next to no faults of a rule that still makes some. No lower
        target can then be solved for, though a larger multiplier removes them.
        """
        reference, cap = self.search.reference, cost_cap(stops)
        added, last = list[Stop](), stops[0]
        while len(added) < _STRETCHES and last.log_chance < log_ndtr(_SAFE_ENOUGH):
            found = reference.found(reference.unconstrained.towards(last.found.rule, _STRETCH))
            stop = self.stop(found)
            is_safer = stop.log_chance > last.log_chance and self._keeps_estimated(found)
            if found.rule.criterion or not is_safer or stop.cost > cap:
                break
            added.append(last := stop)
        return added

    def _reaches(self, level: float, solved: list[Stop], nominal: Stop) -> bool:
        """Add stops of this safety to `solved`. False if there are none, or they are too dear."""
        near = in_order(solved)[0]
        if near.log_chance >= log_ndtr(level):
            return True
        stops = self._settle(level, near, nominal, 2)
        solved += stops
        return bool(stops) and stops[-1].cost <= cost_cap(undominated(solved))

    def _settle(self, level: float, near: Stop, nominal: Stop, solves: int) -> list[Stop]:
        """Solve for a safety by the biases and prices at `near`, then by those at the answer."""
        stops: list[Stop] = []
        safeties = self._spread(level, near)
        for left in reversed(range(solves)):
            found = self._solve(level, near, nominal, safeties)
            if found is None and not stops and np.ptp(safeties[self.tested]) > 0:
                safeties = np.full(len(safeties), level)
                found = self._solve(level, near, nominal, safeties)
            if found is None:
                break
            near = self.stop(found)
            stops.append(near)
            if not left:
                break
            wanted = self._spread(level, near)
            if self._is_settled(near, wanted):
                break
            # Half way, since a price can jump from nothing as its limit begins to bind.
            safeties = (safeties + wanted) / 2
        return stops

    def _is_settled(self, stop: Stop, wanted: Floats) -> bool:
        binds = stop.found.rule.multipliers > 0
        excess = {index: each.safety - wanted[index] for index, each in stop.estimates.items()}
        return all((abs(by) if binds[index] else -by) < _SETTLED for index, by in excess.items())

    def _solve(self, level: float, near: Stop, nominal: Stop, safeties: Floats) -> Found | None:
        targets = self.targets(near, safeties)
        # A ratio's test gains power with the labels given. A target set by the count of a rule
        # that gives few would lead to a rule that gives fewer.
        is_plain = self.search.reference.is_plain
        targets = np.where(is_plain, targets, np.maximum(targets, self.targets(nominal, safeties)))
        # The tests seldom end far from even odds, so a rule there is solved more roughly.
        leeway = self._leeway(near, safeties, _LEEWAY + _LEEWAY_GROWTH * abs(level))
        return self.search.find(targets + leeway / 2, leeway)

    def _leeway(self, near: Stop, safeties: Floats, by: float = _LEEWAY) -> Floats:
        return self.targets(near, safeties - by) - self.targets(near, safeties + by)

    def _spread(self, level: float, near: Stop) -> Floats:
        """Share the risk of a safety `level` among the limits: most to where it saves most.

        The cheapest rule with a given chance to pass has each limit's hazard in proportion to the
        price of its margin, which is its multiplier times the rate that a unit of safety takes.
        """
        safeties = np.full(len(self._limits), level)
        if len(self.tested) == 1:
            return safeties
        for index, estimate in near.estimates.items():
            safeties[index] = min(max(estimate.safety, -3), 6)
        prices = (near.found.rule.multipliers * self._leeway(near, safeties))[self.tested]
        safeties[:] = level
        if prices.max() <= 0:
            return safeties
        # One row for each safety that the dearest limit might get.
        hazards = _LOG_HAZARD[:, None] + np.log(prices / prices.max() + 1e-300)
        spreads = np.interp(hazards, _LOG_HAZARD, _GRID)
        spreads = np.minimum(spreads, np.maximum(_GRID, 0)[:, None] + _WIDEST)
        risks = -log_ndtr(spreads[:, prices > 0]).sum(axis=1)
        safeties[self.tested] = [np.interp(-log_ndtr(level), risks, each) for each in spreads.T]
        return safeties


def candidates(stops: list[Stop]) -> Iterator[RuleToTest]:
    """The rules to test, in order: the stops, and between them rules that take no solve."""
    yield RuleToTest(stops[0].found.rule)
    for earlier, later in pairwise(stops):
        risk = math.exp(earlier.log_chance) - math.exp(later.log_chance)
        saves_much = earlier.cost > 1.15 * later.cost
        steps = _BETWEEN if risk > 0.03 or saves_much or later.log_chance < math.log(0.1) else 2
        for step in range(1, steps):
            yield RuleToTest(_between(earlier, later, step / steps), (earlier, later))
        yield RuleToTest(later.found.rule)


def _between(earlier: Stop, later: Stop, share: float) -> Rule:
    """The rule `share` of the way from one stop to the next, by the ratio of their multipliers.

    Cost grows with the log of a multiplier. Even steps would leave most of it to the last one.
    """
    one, other = earlier.found.rule, later.found.rule
    start, end = (rule.multipliers.sum() + rule.cost_unit for rule in (one, other))
    if not math.isclose(start, end, rel_tol=1e-3):
        share = ((end / start) ** share - 1) / (end / start - 1)
    return one.towards(other, share)


def _is_slack(stop: Stop, tested: list[int]) -> bool:
    """Whether no tested limit binds, so that looser ones would give the same rule."""
    rule = stop.found.rule
    return rule.criterion is None and not rule.multipliers[tested].any()
