"""Learn-then-Test for one limit in each of several segments, each with a sequence of its own.

Such a dual falls apart into one multiplier for each segment, so nothing needs solving. Every
segment goes down one fixed *ladder* of prices for a fault, and stops at its first failure.
Bonferroni's correction makes the certificates hold together. On a common sequence, the unluckiest
segment would stop all the others.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from demur.arrays import Floats
from demur.rules.certify.bounds import rows_needed
from demur.rules.certify.certificate import Certificate
from demur.rules.certify.performance import LabelledSample
from demur.rules.learn_then_test import LearnThenTest
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import percent
from demur.rules.problem.problem import Problem
from demur.rules.results.results import Forecast, Refusal, Solution
from demur.rules.rule.rule import Rule

# In typical costs. No round number is among them, since rounded scores would tie on it.
_PRICES = np.concatenate([np.geomspace(1.01e6, 503, 8), np.geomspace(331, 0.061, 52), [0]])
_RANGE = 1.645  # In safety, for nine times in ten.


def for_ladder(problem: Problem) -> Policy | None:
    """The policy at the confidence that each segment is tested at. None if no ladder suits it."""
    rates, policy = problem.rates, problem.policy
    scopes = [rate.scope for rate in rates if rate.scope is not None and rate.per is None]
    if not (1 < len(scopes) == len(rates) and problem.tested.all()):
        return None
    if np.sum(scopes, axis=0).max() > 1:
        return None
    confidence = 1 - (1 - policy.confidence) / len(rates)
    # A common sequence needs no correction, and so fewer rows. Only the denominators are counted
    # here, and each test is valid given its own.
    certify = LabelledSample(problem, problem.evidence.certify)
    for rate, limit in zip(rates, problem.limits, strict=True):
        needed = rows_needed(limit, confidence) if rate.is_share else 1
        if not needed or certify.units(rate.among, rate.scope) < needed:
            return None
    return policy.model_copy(update={"confidence": confidence})


class Ladder(LearnThenTest):
    """For a policy from `for_ladder`."""

    def solve(self) -> Solution | Refusal:
        prices, going = np.full(len(self._problem.rates), _PRICES[0]), self._tested
        prices[self._untested] = 0
        for price, rule in self._rungs():
            certificate = Certificate(rule, self._certify_rows)
            passed = [index for index in going if certificate.passes(index)]
            if price == _PRICES[0] and (failed := sorted({*going} - {*passed})):
                first = self.builder.stop(self._reference.found(rule))
                return self._explained(
                    self._diagnosis.failure(certificate.performance, first, failed)
                )
            prices[passed], going = price, passed
            if not going:
                break
        rule = self._rule(prices)
        certificate = Certificate(rule, self._certify_rows)
        return self._solution(self._reference.found(rule), certificate)

    def forecast(self) -> Forecast | Refusal:
        spread = _RANGE / math.sqrt(len(self._problem.rates))
        needed = np.array([0, spread, -spread])  # For the likely rule, and one to each side.
        prices = np.zeros((3, len(self._problem.rates)))
        prices[:, self._tested] = _PRICES[0]
        going = prices > 0
        for price, rule in self._rungs():
            indices = np.flatnonzero(going.any(axis=0)).tolist()
            if not indices:
                break
            estimates, _ = self.builder.estimator.estimate(self._reference.found(rule), indices)
            going[:, indices] &= [each.safety for each in estimates.values()] >= needed[:, None]
            prices[going] = price
        likely, *others = (self._reference.found(self._rule(each)) for each in prices)
        first = self.builder.stop(self._reference.found(next(self._rungs())[1]))
        return self._forecast(likely, others, first.log_chance < math.log(0.45))

    def _rungs(self) -> Iterator[tuple[float, Rule]]:
        for price in _PRICES:
            self._deadline.check()
            yield price, self._rule(np.full(len(self._problem.rates), price))

    def _rule(self, prices: Floats) -> Rule:
        return self._reference.rule(prices / self._sizes, self._alpha)

    @cached_property
    def _alpha(self) -> Floats:
        return self._reference.linear(self._problem.limits)[0]

    @cached_property
    def _sizes(self) -> Floats:
        """The price (K,) of the largest fault, at a multiplier of 1."""
        return np.asarray(self._reference.scale * np.abs(self._alpha).max(axis=1).clip(1e-300))

    def _explained(self, refusal: Refusal) -> Refusal:
        return refusal.adding(
            f"Each segment is tested at {percent(self._problem.policy.confidence)}, so that the "
            "policy's confidence holds for all of them together."
        )
