"""How a rule is likely to fare on the certify rows, judged from the tune rows and their number.

A forecast only orders the rules that will be tested, so it is free to approximate. *Safety* is the
normal quantile of the chance that a test passes: 0 is even odds, and 2 is 98%.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from scipy.special import betainc, betaincinv, ndtr, ndtri

from demur.rules.certify.betting import plan_bet
from demur.rules.certify.bounds import allowed_count, rows_needed, upper_bound
from demur.rules.certify.performance import LabelledSample, Performance
from demur.rules.search.reference import Found

# The tune labels outweigh the posterior once they and it count this many faults between them.
_TRUST = 6.0
# How far they outweigh it where a rate is not a count.
_SHRINK = 0.7


@dataclass(frozen=True)
class PassEstimate:
    """One certified constraint under one rule.

    rate      the posterior's `expected` rate, corrected for the bias that the tune labels show
    passing   the highest rate on the certify rows that would pass
    noise     the standard error of `rate` as a forecast of that; for a share, on the arcsine scale,
              where it does not depend on the rate
    units     the certify rows or lots to expect behind the rate
    most_safety  that of having enough of them, where their number depends on the rule
    growth    `units` over those among the tune rows
    """

    expected: float
    rate: float
    passing: float
    noise: float
    units: float
    is_share: bool
    is_binomial: bool
    limit: float
    most_safety: float
    growth: float

    @cached_property
    def safety(self) -> float:
        if not self.is_share:
            return min((self.passing - self.rate) / self.noise, self.most_safety)
        rows, failing, shape = self._counts
        faults = max(self.rate, 0) * rows
        fails = betainc(failing, shape, faults / (faults + shape))
        passes = betainc(shape, failing, shape / (faults + shape))
        margin = -ndtri(max(fails, 1e-300)) if fails < passes else ndtri(max(passes, 1e-300))
        return min(float(margin), self.most_safety)

    def target(self, safety: float) -> float:
        """The expected rate to solve for, to get a rule of this safety."""
        if not self.is_share:
            return self.as_expected(self.passing - safety * self.noise)
        rows, failing, shape = self._counts
        odds = float(betaincinv(failing, shape, ndtr(-safety)))
        return self.as_expected(min(shape * odds / max(1 - odds, 1e-12) / rows, 1))

    @cached_property
    def _counts(self) -> tuple[float, float, float]:
        """A share as a Poisson count: its rows, the count that fails, and its mean's gamma shape.

        The count is then negative binomial. That holds down to tests which allow no fault at all,
        where a normal law would call no rule safe, however few faults it makes.
        """
        rows = (1 + self.growth) / (4 * self.noise**2) / max(1 - self.passing, 0.02)
        allowed = self.passing * rows
        return rows, allowed + 0.5, _TRUST / 2 + allowed / self.growth

    def as_expected(self, rate: float) -> float:
        if not self.is_share:
            return rate - (self.rate - self.expected)
        return rate * (self.expected + 1e-9) / (self.rate + 1e-9)

    def limit_for(self, safety: float, confidence: float) -> float:
        """The least limit that this rule would pass with that safety."""
        seen = self._unsteadied(self._steadied(self.rate) + safety * self.noise)
        if self.is_binomial:
            # The normal form overstates a count that is nearly sure to be 0; Markov's does not.
            count = math.floor(min(seen, self.rate / ndtr(-safety)) * self.units)
            return upper_bound(count, math.floor(self.units), confidence)
        return seen + self.limit - self.passing

    def _steadied(self, rate: float) -> float:
        return math.asin(math.sqrt(min(max(rate, 0), 1))) if self.is_share else rate

    def _unsteadied(self, value: float) -> float:
        return math.sin(min(max(value, 0), math.pi / 2)) ** 2 if self.is_share else value


class PassEstimator:
    """Knows the tune rows, and of the certify rows only how many there are."""

    def __init__(self, certify: LabelledSample) -> None:
        self._tune, self._problem = certify.tune, certify.problem
        evidence = self._problem.evidence
        self._growth = evidence.certify.count_units() / max(evidence.tune.count_units(), 1)
        # A stratified split fixes each class's count beforehand. Otherwise the counts vary with
        # the draw of the certify rows, and the path must not depend on them.
        is_stratified = evidence.table_rows is not None and evidence.certify.lots is None
        self._class_rows = certify.mass if is_stratified else None

    def estimate(self, found: Found, indices: list[int]) -> tuple[dict[int, PassEstimate], float]:
        """How these constraints should fare, and the rule's mean cost on the tune rows."""
        measured = Performance(self._tune, found.rule)
        estimates = {
            index: self._one(measured, index, float(found.rates[index])) for index in indices
        }
        return estimates, measured.observed(self._problem.cost) or 0.0

    def _one(self, measured: Performance, index: int, expected: float) -> PassEstimate:
        problem = self._problem
        rate, limit = problem.rates[index], float(problem.limits[index])
        confidence = problem.policy.confidence
        observed = measured.observed(rate)
        bias = 0.0 if observed is None else observed - expected
        seen = max(measured.units(rate), 0.5)
        units = seen * self._growth
        if self._class_rows is not None and rate.per is None and rate.scope is None:
            units = max(float(self._class_rows @ rate.among), 0.5)

        if is_binomial := self._tune.is_binomial(rate):
            rows = max(round(units), 1)
            passing = max(allowed_count(rows, limit, confidence) + 0.5, 0.1) / rows
            noise = 0.5 / math.sqrt(units)
        else:
            pilots = measured.strata(rate, limit)
            alpha = (1 - confidence) / len(pilots)
            bets = [plan_bet(pilot, pilot.sizes * self._growth, alpha) for pilot in pilots]
            per = measured.denominator(rate)
            passing = limit - sum(bet.width for bet in bets) / per
            noise = max(math.sqrt(sum(bet.variance for bet in bets)) / per, 1e-9)
            if rate.is_share:
                passing = max(passing, 0.05 * limit)
                share = min(max(expected + bias, 0.25 / seen), 0.5)
                noise = min(noise / math.sqrt(share * (1 - share)), 1 / math.sqrt(units) * 4) / 2

        most_safety = math.inf
        if rate.per is not None and is_binomial:
            spare = units - (rows_needed(limit, confidence) or math.inf)
            most_safety = max(spare / math.sqrt(units * (1 + self._growth)), -100)

        faults = (2 * expected + bias) * seen
        trust = faults / (faults + _TRUST) if rate.is_share else _SHRINK
        return PassEstimate(
            expected=expected,
            rate=expected + trust * bias,
            passing=passing,
            noise=noise * math.sqrt(1 + units / seen),
            units=units,
            is_share=rate.is_share,
            is_binomial=is_binomial,
            limit=limit,
            most_safety=most_safety,
            growth=units / seen,
        )
