"""Why certified limits get no rule: `infeasible` on clear evidence, and else too few rows."""

from functools import cached_property

from demur.rules.certify.path import PathBuilder
from demur.rules.certify.sequence import Stop
from demur.rules.certify.trial import LabelledSample, Trial
from demur.rules.results import refusals
from demur.rules.results.reach import Reach, is_refuted
from demur.rules.results.results import Refusal
from demur.rules.search.conflicts import conflict
from demur.rules.search.reference import Search


class Diagnosis:
    """`tested` are the constraints that take evidence."""

    def __init__(
        self,
        search: Search,
        builder: PathBuilder,
        samples: tuple[LabelledSample, LabelledSample],
        tested: list[int],
    ) -> None:
        self._search, self._builder, self._tested = search, builder, tested
        self._tune, self._certify = samples
        self._problem = search.reference.problem

    @cached_property
    def _reach(self) -> Reach:
        unbiased = self._builder.unbiased_limits(self._builder.unconstrained())
        return Reach(self._search, self._tune, unbiased)

    def no_rule(self) -> Refusal:
        """No rule keeps the limits on the tune rows."""
        if self._reach.is_ruled_out():
            return refusals.infeasible(self._search, self._reach.hopeful_limits())
        indices = conflict(self._search, self._problem.limits)
        if not self._problem.tested[indices].any():  # Estimated limits go by the estimate.
            return refusals.infeasible(self._search, self._problem.limits)
        doubt = refusals.unlikely(self._problem, indices)
        return refusals.shortage(
            self._certify, self._tested, lambda _: doubt
        ) or refusals.unsettled(self._certify, indices, self._reach.growth_to_rule_out())

    def shortage(self) -> Refusal | None:
        """A refusal if no rule could pass on so few certify rows."""
        return refusals.shortage(self._certify, self._tested, self._doubt)

    def failure(self, trial: Trial, first: Stop, failed: list[int]) -> Refusal:
        """The first rule of the path failed these tests on the certify rows."""
        problem = self._problem
        # Where every rule is hopeless, the first may be one that was never meant to keep a limit.
        if (first.found.rates > problem.limits)[failed].any():
            first = self._builder.nominal() or first
            trial = Trial(self._certify, first.found.rule)
        both = [trial]
        if self._problem.evidence.can_certify:  # Otherwise the tune rows are the same rows.
            both.append(Trial(self._tune, trial.rule))
        if broken := [index for index in failed if is_refuted(both, index)]:
            return refusals.contradicted(trial, broken)
        estimate = first.estimates[failed[0]]
        observed = {index: trial.observed(problem.rates[index]) for index in failed}
        over = [at for at, seen in observed.items() if seen is None or seen >= problem.limits[at]]
        # Where neither estimate is clear of the limit, take a rate that both leave plausible.
        hopeful = estimate.limit - (estimate.limit - estimate.passing) / 4
        seen = observed[failed[0]]
        rate = min(estimate.rate if seen is None else seen, hopeful)
        return refusals.unproven(trial, failed, rate, self._doubt(over))

    def _doubt(self, suspects: list[int]) -> str | None:
        """Any `label_error` is kept by giving no label, so the solver's word is not enough."""
        is_plain = self._search.reference.is_plain[suspects].all()
        return None if is_plain and self._reach.is_assured() else refusals.CANNOT_TELL
