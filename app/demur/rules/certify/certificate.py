"""The test of one rule on the certify rows: the only place where they decide anything."""

import math
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri

from demur.rules.certify.betting import bet_bound
from demur.rules.certify.bounds import upper_bound
from demur.rules.certify.performance import LabelledSample, Performance
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Rate
from demur.rules.rule.rule import Rule


def holds_by_construction(problem: Problem, index: int) -> bool:
    """Whether no answer on the menu could break a limit, so that it takes no evidence."""
    rate = problem.rates[index]
    if rate.per is not None and rate.is_share:
        return bool(problem.limits[index] >= 1)
    worst = sum(problem.menu.extremes(mean.charges)[1][mean.among].max() for mean in rate.means)
    return bool(worst <= problem.limits[index])


def is_over_limit(samples: list[Performance], index: int, confidence: float) -> bool:
    """Whether one rule, pooled over some samples, is above a limit by more than chance."""
    problem = samples[0].problem
    rate, limit = problem.rates[index], float(problem.limits[index])
    seen = [(each, value) for each in samples if (value := each.observed(rate)) is not None]
    if not seen:
        return False
    units = np.array([each.units(rate) for each, _ in seen])
    weights = units / units.sum()
    pooled = float(weights @ [value for _, value in seen])
    if pooled <= limit:
        return False
    if samples[0].sample.is_binomial(rate):
        faults = pooled * units.sum()
        return bool(betaincinv(faults, units.sum() - faults + 1, 1 - confidence) > limit)
    variance = weights**2 @ [each.variance(rate, limit) for each, _ in seen]
    return bool(pooled - limit > ndtri(confidence) * math.sqrt(variance))


class Certificate:
    """Each limit is tested at the full level: a rule that breaks any must still pass that one."""

    def __init__(self, rule: Rule, certify: LabelledSample) -> None:
        self.performance = Performance(certify, rule)
        self._problem = certify.problem
        self._confidence = self._problem.policy.confidence

    def passes(self, index: int) -> bool:
        rate, limit = self._problem.rates[index], float(self._problem.limits[index])
        return self._shows(rate, limit)

    def bound(self, index: int) -> float:
        """The upper confidence bound on a rate that passed."""
        rate, limit = self._problem.rates[index], float(self._problem.limits[index])
        sample = self.performance.sample
        if sample.is_binomial(rate) or (rate.per is None and sample.rows.lots is None):
            return self._upper_bound(rate, limit)
        # Here the test depends on the limit, and the bound is the least limit that passes.
        low = self.performance.observed(rate) or 0.0
        for _ in range(12):
            middle = (low + limit) / 2
            low, limit = (low, middle) if self._shows(rate, middle) else (middle, limit)
        return limit

    def _shows(self, rate: Rate, limit: float) -> bool:
        if self.performance.sample.is_binomial(rate):
            return self._upper_bound(rate, limit) <= limit
        # Where lots weigh alike in the bound, ask the same of the rows pooled.
        pooled = self.performance.observed(rate)
        bound = self._upper_bound(rate, limit)
        return pooled is not None and pooled <= limit and bound <= (0 if rate.per else limit)

    def _upper_bound(self, rate: Rate, limit: float) -> float:
        measured = self.performance
        if measured.sample.is_binomial(rate):
            return upper_bound(
                measured.count(rate.means[0]), measured.units(rate), self._confidence
            )
        samples, pilots = measured.strata(rate, limit), self._pilot.strata(rate, limit)
        alpha = (1 - self._confidence) / len(samples)
        return sum(bet_bound(*pair, alpha) for pair in zip(samples, pilots, strict=True))

    @cached_property
    def _pilot(self) -> Performance:
        return Performance(self.performance.sample.tune, self.performance.rule)
