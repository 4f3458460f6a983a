"""The entry to the rules: a policy goes in, and a solution or a refusal comes out."""

from collections.abc import Hashable
from contextlib import suppress

from demur.arrays import Floats
from demur.errors import SolveTimeout
from demur.model.evidence import Evidence
from demur.rules.learn_then_test import LearnThenTest
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import percent, series
from demur.rules.problem.problem import compile_policy
from demur.rules.results.nearest import propose
from demur.rules.results.results import Refusal, Solution
from demur.rules.search.deadline import Deadline
from demur.rules.search.dual_search import DualSearch
from demur.rules.search.reference import Reference, Search
from demur.rules.search.threshold_search import ThresholdSearch

_KEPT_TALLIES = 60
_KEPT_NUMBERS = 1_000_000


class Solver:
    """Solves policies on one model's evidence, from any thread, and never refits anything.

    A policy with only estimated limits starts from the tallies that the last such solve left. A
    certified one always starts cold: its rule then depends on nothing that an earlier test of the
    certify rows revealed, and every worker gives it the same answer.
    """

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._warm: tuple[Hashable, list[Floats]] = (None, [])

    def solve(
        self, policy: Policy, *, certify: bool = True, time_limit: float = 10.0
    ) -> Solution | Refusal:
        """With `certify` off, give a forecast from the tune rows, which has no rule to serve."""
        deadline = Deadline(time_limit)
        search = self._search(policy, deadline)
        procedure = LearnThenTest(search, deadline, certify)
        solved = procedure.run()
        if isinstance(solved, Refusal) and self._warm[0] == _warm_key(search.reference):
            # A warm start evaluates fewer rules, and may miss the few that keep the limits.
            search = self._search(policy, deadline, warm=False)
            procedure = LearnThenTest(search, deadline, certify)
            solved = procedure.run()
        if isinstance(solved, Solution):
            self._keep_warm(search)
            return solved

        nearest: Solution | Refusal | None = None
        with suppress(SolveTimeout):
            if proposal := propose(search, procedure.builder):
                search = self._search(proposal, deadline, warm=False)
                nearest = LearnThenTest(search, deadline, certify).run()
        return _with_advice(solved, policy, nearest)

    def _search(self, policy: Policy, deadline: Deadline, *, warm: bool = True) -> Search:
        reference = Reference(compile_policy(policy, self._evidence))
        if policy.criterion:
            return ThresholdSearch(reference)
        key, tallies = self._warm if warm else (None, [])
        return DualSearch(reference, deadline, tallies if key == _warm_key(reference) else ())

    def _keep_warm(self, search: Search) -> None:
        if isinstance(search, DualSearch) and (key := _warm_key(search.reference)):
            tallies = search.dual.tallies
            count = min(_KEPT_TALLIES, _KEPT_NUMBERS // tallies[0].size)
            self._warm = (key, tallies[max(0, len(tallies) - count) :])


def _warm_key(reference: Reference) -> Hashable:
    """What a tally depends on, or False for a problem that must start cold."""
    problem = reference.problem
    if problem.certified.any() or not problem.rates:
        return False
    return problem.menu, problem.policy.posterior, problem.novel_above


def _with_advice(refusal: Refusal, policy: Policy, nearest: Solution | Refusal | None) -> Refusal:
    if not isinstance(nearest, Solution):
        fixed = [str(each.name) for each in policy.constraints if each.fixed]
        advice = f"leaves {series(fixed)} fixed" if fixed else "the held-out rows bear out"
        detail = f"{refusal.detail} No nearby policy was found that {advice}."
        return refusal.model_copy(update={"detail": detail})
    changes = [
        f"{new.name} to {new.max:g}"
        for old, new in zip(policy.constraints, nearest.policy.constraints, strict=True)
        if new.max != old.max
    ]
    review, error = 1 - nearest.result.shares.label, nearest.result.error
    detail = (
        f"{refusal.detail} `nearest` loosens {series(changes)}. It sends "
        f"{percent(round(review, 3))} of all rows to review, and answers "
        f"{percent(round(error, 3))} wrongly."
    )
    return refusal.model_copy(update={"detail": detail, "nearest": nearest.policy})
