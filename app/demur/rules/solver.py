"""The entry to the rules: a policy goes in, and a solution, a forecast or a refusal comes out.

Nothing is kept from one solve to the next, so a rule depends only on the evidence and the policy,
and every process finds the same one.
"""

from collections.abc import Callable
from contextlib import suppress

from demur.errors import SolveTimeout
from demur.model.evidence import Evidence
from demur.rules.learn_then_test import LearnThenTest
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import percent, series
from demur.rules.problem.problem import compile_policy
from demur.rules.results.nearest import propose
from demur.rules.results.results import Accepted, Forecast, Refusal, Solution
from demur.rules.search.deadline import Deadline
from demur.rules.search.dual_search import DualSearch
from demur.rules.search.reference import Reference, Search
from demur.rules.search.threshold_search import ThresholdSearch


def solve_policy(evidence: Evidence, policy: Policy, seconds: float = 10.0) -> Solution | Refusal:
    """The rule to serve, with its certified limits tested on the certify rows."""
    return _run(LearnThenTest.solve, evidence, policy, Deadline(seconds))


def forecast_policy(
    evidence: Evidence, policy: Policy, seconds: float = 10.0
) -> Forecast | Refusal:
    """What `solve_policy` would probably give, from the tune rows. It spends no confidence."""
    return _run(LearnThenTest.forecast, evidence, policy, Deadline(seconds))


def _run(
    method: Callable[[LearnThenTest], Accepted | Refusal],
    evidence: Evidence,
    policy: Policy,
    deadline: Deadline,
) -> Accepted | Refusal:
    search = _search(evidence, policy, deadline)
    procedure = LearnThenTest(search, deadline)
    output = method(procedure)
    if not isinstance(output, Refusal):
        return output

    nearest: Accepted | Refusal | None = None
    with suppress(SolveTimeout):
        if loosened := propose(search, procedure.builder):
            nearest = method(LearnThenTest(_search(evidence, loosened, deadline), deadline))
    return _with_advice(output, policy, nearest)


def _search(evidence: Evidence, policy: Policy, deadline: Deadline) -> Search:
    reference = Reference(compile_policy(policy, evidence))
    return ThresholdSearch(reference) if policy.criterion else DualSearch(reference, deadline)


def _with_advice(
    refusal: Refusal, policy: Policy, nearest: Solution | Forecast | Refusal | None
) -> Refusal:
    if nearest is None or isinstance(nearest, Refusal):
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
