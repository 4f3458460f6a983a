"""Why certified limits get no rule: `infeasible` on clear evidence, and else too few rows.

The solver's rates are estimates from the tune rows. To call limits out of reach on an estimate
would be to say one thing today and another after a few more rows, so it takes clear evidence.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri

from demur.arrays import Floats
from demur.rules.certify.certificate import is_over_limit
from demur.rules.certify.path import PathBuilder
from demur.rules.certify.performance import LabelledSample, Performance
from demur.rules.certify.sequence import Stop
from demur.rules.results import refusals, shortage
from demur.rules.results.results import Refusal
from demur.rules.search.conflicts import conflict

_CLEAR = 0.99  # For each limit, so that two in conflict are clear by about three standard errors.
_REFUTED = 0.999
_GROWTHS = (1.5, 2, 3, 5, 10, 20, 50, 100)
_CANNOT_TELL = "These rows cannot tell whether this model can keep the limits at all."


class Diagnosis:
    def __init__(self, builder: PathBuilder, certify: LabelledSample) -> None:
        self._builder, self._search = builder, builder.search
        self._certify, self._problem = certify, certify.problem

    def no_rule(self) -> Refusal:
        """No rule keeps the limits on the tune rows."""
        if self._is_ruled_out():
            return refusals.infeasible(self._search, self._hopeful_limits())
        indices = conflict(self._search, self._problem.limits)
        if not self._problem.tested[indices].any():  # Estimated limits go by the estimate.
            return refusals.infeasible(self._search, self._problem.limits)
        doubt = shortage.unlikely(self._problem, indices)
        if refusal := shortage.too_few_rows(self._certify, self._builder.tested, lambda _: doubt):
            return refusal
        growth = next(filter(self._is_ruled_out, _GROWTHS), _GROWTHS[-1])
        return shortage.unsettled(self._certify, indices, growth)

    def too_few_rows(self) -> Refusal | None:
        """A refusal if no rule could pass on so few certify rows."""
        return shortage.too_few_rows(self._certify, self._builder.tested, self._doubt)

    def failure(self, tested: Performance, first: Stop, failed: list[int]) -> Refusal:
        """The first rule of the path failed these tests on the certify rows."""
        problem = self._problem
        # Where every rule is hopeless, the first may be one that was never meant to keep a limit.
        if (first.found.rates > problem.limits)[failed].any():
            first = self._builder.nominal() or first
            tested = Performance(self._certify, first.found.rule)
        both = [tested]
        if problem.evidence.can_certify:  # Otherwise the tune rows are the same rows.
            both.append(Performance(self._certify.tune, tested.rule))
        if broken := [index for index in failed if is_over_limit(both, index, _REFUTED)]:
            return refusals.contradicted(tested, broken)
        estimate = first.estimates[failed[0]]
        observed = {index: tested.observed(problem.rates[index]) for index in failed}
        over = [at for at, seen in observed.items() if seen is None or seen >= problem.limits[at]]
        # Where neither estimate is clear of the limit, take a rate that both leave plausible.
        hopeful = estimate.limit - (estimate.limit - estimate.passing) / 4
        seen = observed[failed[0]]
        rate = min(estimate.rate if seen is None else seen, hopeful)
        return shortage.unproven(tested, failed, rate, self._doubt(over))

    def _doubt(self, suspects: list[int]) -> str | None:
        """None if some rule keeps the limits even where the tune rows flatter the model.

        Any `label_error` is kept by giving no label, so for one of those that is not enough.
        """
        if not self._search.reference.is_plain[suspects].all():
            return _CANNOT_TELL
        limits = np.minimum(self._problem.limits, self._unbiased)
        moved = [self._moved(*each, 1.0, -1) for each in enumerate(limits.tolist())]
        return None if self._search.is_possible(np.array(moved)) else _CANNOT_TELL

    def _hopeful_limits(self, growth: float = 1.0) -> Floats:
        """The limits, with all the benefit of the doubt that `growth` times the rows leave."""
        limits = np.maximum(self._problem.limits, self._unbiased)
        return np.array([self._moved(*each, growth, 1) for each in enumerate(limits.tolist())])

    def _is_ruled_out(self, growth: float = 1.0) -> bool:
        limits = self._hopeful_limits(growth)
        return self._search.find(limits, 0.02 * np.abs(limits)) is None

    def _moved(self, index: int, limit: float, growth: float, sign: int) -> float:
        """A limit, raised or lowered by the sampling error of `growth` times the tune rows."""
        rate = self._problem.rates[index]
        if not rate.is_share:
            variance = self._unconstrained.variance(rate, float(self._problem.limits[index]))
            return limit + sign * float(ndtri(_CLEAR)) * math.sqrt(variance / growth)
        if not 0 < limit < 1:
            return limit
        # The Clopper-Pearson bounds, for a count that need not be whole.
        rows = max(self._unconstrained.units(rate), 1) * growth
        faults, others = limit * rows, (1 - limit) * rows
        if sign > 0:
            return float(betaincinv(faults + 1, others, _CLEAR))
        return float(betaincinv(faults, others + 1, 1 - _CLEAR))

    @cached_property
    def _unbiased(self) -> Floats:
        """(K,) the expected rates at which the tune labels would be at the limits."""
        return self._builder.unbiased_limits(self._builder.unconstrained())

    @cached_property
    def _unconstrained(self) -> Performance:
        return Performance(self._certify.tune, self._search.reference.unconstrained)
