"""The entry to the rules: a policy goes in, and a solution, a forecast or a refusal comes out.

Nothing is kept from one solve to the next, so a rule depends only on the evidence and the policy,
and every process finds the same one.
"""

from collections.abc import Callable

from demur.errors import SolveTimeout
from demur.model.evidence import Evidence
from demur.rules.learn_then_test import LearnThenTest
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.results.nearest import propose
from demur.rules.results.offer import with_offer, without_offer
from demur.rules.results.results import Accepted, Forecast, Refusal, Solution
from demur.rules.running.giving_way import given_way, without_limits
from demur.rules.running.limit import partwise_limits
from demur.rules.running.planning import aim_lower, as_stated, check_running, with_accounts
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


def solve_giving_way(
    evidence: Evidence, policy: Policy, seconds: float = 10.0
) -> Solution | Refusal:
    """For a model that a line has learned, which is no worse than the one that it replaces.

    If no rule keeps every limit, those on people are left to their accounts, and give way there.
    """
    output = solve_policy(evidence, policy, seconds)
    if isinstance(output, Solution):
        return output
    problem, deadline = compile_policy(policy, evidence), Deadline(seconds)
    aimed = aim_lower(problem)
    limits = partwise_limits(policy, evidence.classes)
    on_people = [index for index, limit in limits.items() if limit.is_on_people]
    aimed = without_limits(aimed, on_people)
    loose = LearnThenTest(_search(evidence, aimed, deadline), deadline).solve()
    if isinstance(loose, Refusal):
        return output
    return with_accounts(given_way(loose, policy, on_people), Reference(problem))


def _run(
    method: Callable[[LearnThenTest], Accepted | Refusal],
    evidence: Evidence,
    policy: Policy,
    deadline: Deadline,
) -> Accepted | Refusal:
    if any(map(policy.is_running, policy.constraints)):
        return _run_with_accounts(method, evidence, policy, deadline)
    return _run_once(method, evidence, policy, deadline)


def _run_with_accounts(
    method: Callable[[LearnThenTest], Accepted | Refusal],
    evidence: Evidence,
    policy: Policy,
    deadline: Deadline,
) -> Accepted | Refusal:
    """The tune rows alone say whether there is room to aim lower, so one test is made at most."""
    problem = compile_policy(policy, evidence)
    check_running(problem)
    aimed = aim_lower(problem)
    trial = LearnThenTest(_search(evidence, aimed, deadline), deadline).forecast()
    if isinstance(trial, Refusal) or trial.result.doubtful:
        aimed = policy
    output = _run_once(method, evidence, aimed, deadline)
    if isinstance(output, Refusal):
        return as_stated(output, policy)
    return with_accounts(output, Reference(problem))


def _run_once(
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

    try:
        loosened = propose(search, procedure.builder)
        if loosened is None:
            return without_offer(output, policy)
        tried = method(LearnThenTest(_search(evidence, loosened, deadline), deadline))
    except SolveTimeout:
        return output.adding("The time ran out before a nearby policy was found.")
    return with_offer(output, policy, loosened, tried)


def _search(evidence: Evidence, policy: Policy, deadline: Deadline) -> Search:
    reference = Reference(compile_policy(policy, evidence))
    return ThresholdSearch(reference) if policy.criterion else DualSearch(reference, deadline)
