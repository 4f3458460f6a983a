"""Whether limits are within a model's reach, as far as so few labelled rows can tell.

The solver's rates are estimates from the tune rows. To call limits out of reach on an estimate
would be to say one thing today and another after a few more rows, so it takes clear evidence.
"""

import math

import numpy as np
from scipy.special import betaincinv, ndtri

from demur.arrays import Floats
from demur.rules.certify.betting import plan_bet
from demur.rules.certify.trial import LabelledSample, Trial
from demur.rules.problem.rates import Rate
from demur.rules.search.reference import Search

_CLEAR = 0.99  # For each limit, so that two in conflict are clear by about three standard errors.
_REFUTED = 0.999
_GROWTHS = (1.5, 2, 3, 5, 10, 20, 50, 100)


class Reach:
    """`unbiased` (K,) are the expected rates at which the tune labels would be at the limits."""

    def __init__(self, search: Search, tune: LabelledSample, unbiased: Floats) -> None:
        self._search, self._problem = search, tune.problem
        self._free = Trial(tune, search.reference.unconstrained)
        self._unbiased = unbiased

    def hopeful_limits(self, growth: float = 1.0) -> Floats:
        """The limits, with all the benefit of the doubt that `growth` times the rows leave."""
        limits = np.maximum(self._problem.limits, self._unbiased)
        return np.array([self._moved(*each, growth, 1) for each in enumerate(limits.tolist())])

    def is_ruled_out(self, growth: float = 1.0) -> bool:
        limits = self.hopeful_limits(growth)
        return self._search.find(limits, 0.02 * np.abs(limits)) is None

    def is_assured(self) -> bool:
        """Whether some rule keeps the limits even if the tune rows flatter the model."""
        limits = np.minimum(self._problem.limits, self._unbiased)
        moved = [self._moved(*each, 1.0, -1) for each in enumerate(limits.tolist())]
        return self._search.is_possible(np.array(moved))

    def growth_to_rule_out(self) -> float:
        """How many times these rows would settle it, if the new ones were like them."""
        return next(filter(self.is_ruled_out, _GROWTHS), _GROWTHS[-1])

    def _moved(self, index: int, limit: float, growth: float, sign: int) -> float:
        rate = self._problem.rates[index]
        if not rate.is_share:
            error = math.sqrt(_variance(self._free, index) / growth)
            return limit + sign * float(ndtri(_CLEAR)) * error
        if not 0 < limit < 1:
            return limit
        # The Clopper-Pearson bounds, for a count that need not be whole.
        rows = max(self._free.units(rate), 1) * growth
        faults, others = limit * rows, (1 - limit) * rows
        if sign > 0:
            return float(betaincinv(faults + 1, others, _CLEAR))
        return float(betaincinv(faults, others + 1, 1 - _CLEAR))


def is_refuted(trials: list[Trial], index: int) -> bool:
    """Whether one rule's trials, pooled, put it over a limit beyond any likely chance."""
    problem = trials[0].sample.problem
    rate, limit = problem.rates[index], float(problem.limits[index])
    seen = [(trial, value) for trial in trials if (value := trial.observed(rate)) is not None]
    if not seen:
        return False
    units = np.array([trial.units(rate) for trial, _ in seen])
    weights = units / units.sum()
    pooled = float(weights @ [value for _, value in seen])
    if pooled <= limit:
        return False
    if trials[0].sample.is_binomial(rate):
        faults = pooled * units.sum()
        return bool(betaincinv(faults, units.sum() - faults + 1, 1 - _REFUTED) > limit)
    variance = weights**2 @ [_variance(trial, index) for trial, _ in seen]
    return bool(pooled - limit > ndtri(_REFUTED) * math.sqrt(variance))


def _variance(trial: Trial, index: int) -> float:
    """Of the observed rate."""
    problem = trial.sample.problem
    rate = problem.rates[index]
    samples = trial.strata(rate, float(problem.limits[index]))
    variance = sum(plan_bet(sample, sample.sizes, 0.1).variance for sample in samples)
    if rate.per is None:
        return variance
    return variance / max(trial.observed(Rate((rate.per,))) or 0, 1e-3) ** 2
