"""One policy taken to a solution or a refusal, by Learn-then-Test where it is to be certified."""

import math
from itertools import chain, filterfalse, islice

import numpy as np

from demur.rules.certify.certificate import Certificate, holds_by_construction
from demur.rules.certify.pass_chance import PassEstimator
from demur.rules.certify.path import PathBuilder, RuleToTest, candidates
from demur.rules.certify.performance import LabelledSample, Performance
from demur.rules.certify.sequence import Stop
from demur.rules.results import refusals
from demur.rules.results.diagnosis import Diagnosis
from demur.rules.results.forecasts import forecast_range
from demur.rules.results.results import Forecast, Refusal, Solution
from demur.rules.results.summary import summarise
from demur.rules.search.deadline import Deadline
from demur.rules.search.reference import Found, Search


class LearnThenTest:
    def __init__(self, search: Search, deadline: Deadline) -> None:
        self._reference, self._deadline = search.reference, deadline
        self._problem = problem = search.reference.problem
        self._certify_rows = LabelledSample(problem, problem.evidence.certify)
        asked = np.flatnonzero(problem.tested).tolist()
        self._tested = [index for index in asked if not holds_by_construction(problem, index)]
        self._untested = [index for index in asked if index not in self._tested]
        self.builder = PathBuilder(search, PassEstimator(self._certify_rows), self._tested)
        self._diagnosis = Diagnosis(self.builder, self._certify_rows)

    def solve(self) -> Solution | Refusal:
        tuned = self._tune()
        if isinstance(tuned, Refusal):
            return tuned
        return self._solution(tuned) if isinstance(tuned, Found) else self._test(tuned)

    def forecast(self) -> Forecast | Refusal:
        """It computes no answer for a certify row."""
        tuned = self._tune()
        if isinstance(tuned, Refusal):
            return tuned
        if isinstance(tuned, Found):
            return self._forecast(tuned, [], False)
        doubtful = tuned[0].log_chance < math.log(0.45)
        likely, *others = (self.builder.reached_by(tuned, share) for share in (0.5, 0.95, 0.05))
        return self._forecast(likely, others, doubtful)

    def _tune(self) -> list[Stop] | Found | Refusal:
        """The path of rules to test, or the one best rule where no limit needs a test."""
        search, limits = self.builder.search, self._problem.limits
        if not self._tested:
            return search.find(limits) or refusals.infeasible(search, limits)
        nominal = self.builder.nominal()
        if nominal is None:
            return self._diagnosis.no_rule()
        if refusal := self._diagnosis.too_few_rows():
            return refusal
        return self.builder.build(nominal)

    def _test(self, stops: list[Stop]) -> Solution | Refusal:
        """Stop at the first failure. Every rule before it is certified, so any may be issued.

        A stray rule is outside the sequence: it neither ends it nor is issued. The tune rows
        alone say which rules those are, so it is enough to ask where the answer matters.
        """
        is_stray = self.builder.is_stray
        passed: dict[RuleToTest, Certificate] = {}
        for candidate in candidates(stops):
            self._deadline.check()
            certificate = Certificate(candidate.rule, self._certify_rows)
            failed = [index for index in self._tested if not certificate.passes(index)]
            if not failed:
                passed[candidate] = certificate
            elif not passed:
                return self._diagnosis.failure(certificate.performance, stops[0], failed)
            elif not is_stray(candidate):
                break
        from_cheapest = filterfalse(is_stray, reversed(passed))
        cheapest = next(from_cheapest)
        shortlist = chain([cheapest], islice(from_cheapest, 3))
        steady = (each for each in shortlist if self._reference.is_steady(each.rule))
        chosen = next(steady, cheapest)
        return self._solution(self._reference.found(chosen.rule), passed[chosen])

    def _solution(self, found: Found, certificate: Certificate | None = None) -> Solution:
        bounds = {index: float(self._problem.limits[index]) for index in self._untested}
        if certificate is None:
            measured = Performance(self._certify_rows, found.rule)
        else:
            measured = certificate.performance
            bounds |= {index: certificate.bound(index) for index in self._tested}
        result = summarise(self._reference, found, measured, bounds, self._deadline.elapsed, False)
        return Solution(self._problem.policy, found.rule, result)

    def _forecast(self, found: Found, others: list[Found], doubtful: bool) -> Forecast:
        tune = self._certify_rows.tune
        measured = Performance(tune, found.rule)
        result = summarise(self._reference, found, measured, {}, self._deadline.elapsed, doubtful)
        spread = forecast_range(measured, [Performance(tune, each.rule) for each in others])
        return Forecast(self._problem.policy, found.rule, result).with_result(range=spread)
