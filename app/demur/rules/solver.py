"""The entry to the rules: a policy goes in, and a solution, a forecast or a refusal comes out.

Nothing is kept from one solve to the next, so a rule depends only on the evidence and the policy,
and every process finds the same one.
"""

from collections.abc import Callable
from dataclasses import replace

from demur.errors import SolveTimeout
from demur.model.evidence import Evidence
from demur.rules.ladder import Ladder, for_ladder
from demur.rules.learn_then_test import LearnThenTest
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import as_written, origin_of, spread_policy
from demur.rules.problem.problem import Problem, compile_policy
from demur.rules.results.nearest import propose
from demur.rules.results.offer import with_offer, without_offer
from demur.rules.results.refusals import with_gained_advice
from demur.rules.results.results import A, Forecast, LimitPlace, Refusal, Solution
from demur.rules.running.giving_way import given_way, without_limits
from demur.rules.running.limit import limits_of
from demur.rules.running.planning import aim_lower, as_stated, check_running, with_accounts
from demur.rules.search.deadline import Deadline
from demur.rules.search.dual_search import DualSearch
from demur.rules.search.reference import Reference, Search
from demur.rules.search.threshold_search import ThresholdSearch


def solve_policy(evidence: Evidence, policy: Policy, seconds: float = 10.0) -> Solution | Refusal:
    """The rule to serve, with its certified limits tested on the certify rows."""
    return _run(lambda procedure: procedure.solve(), evidence, policy, Deadline(seconds))


def forecast_policy(
    evidence: Evidence, policy: Policy, seconds: float = 10.0
) -> Forecast | Refusal:
    """What `solve_policy` would probably give, from the tune rows. It spends no confidence."""
    return _run(lambda procedure: procedure.forecast(), evidence, policy, Deadline(seconds))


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
    on_people = [index for index, limit in limits_of(problem).items() if limit.counts_rejects]
    aimed = without_limits(aim_lower(problem), on_people)
    loose = _procedure(evidence, aimed, deadline).solve()
    if isinstance(loose, Refusal):
        return output
    solution = with_accounts(given_way(loose, problem.policy, on_people), Reference(problem))
    return replace(solution, policy=policy)


def _run(
    method: Callable[[LearnThenTest], A | Refusal],
    evidence: Evidence,
    policy: Policy,
    deadline: Deadline,
) -> A | Refusal:
    run = _run_with_accounts if any(map(policy.is_running, policy.constraints)) else _run_once
    spread = spread_policy(policy, evidence.segments)
    output = run(method, evidence, spread, deadline)
    if isinstance(output, Refusal):
        output = with_gained_advice(output, spread)
        nearest = output.nearest and as_written(output.nearest)
        return output.model_copy(update={"nearest": nearest, "at_fault": _places(spread, output)})
    return replace(output, policy=policy)


def _places(spread: Policy, refusal: Refusal) -> list[LimitPlace]:
    places = {
        each.name: LimitPlace(
            constraint=origin_of(spread, index), segment=getattr(each, "segment", None)
        )
        for index, each in enumerate(spread.constraints)
    }
    return [places[name] for name in refusal.conflict]


def _run_with_accounts(
    method: Callable[[LearnThenTest], A | Refusal],
    evidence: Evidence,
    policy: Policy,
    deadline: Deadline,
) -> A | Refusal:
    """The tune rows alone say whether there is room to aim lower, so one test is made at most."""
    problem = compile_policy(policy, evidence)
    check_running(problem)
    aimed = aim_lower(problem)
    trial = _procedure(evidence, aimed, deadline).forecast()
    if isinstance(trial, Refusal) or trial.result.doubtful:
        aimed = policy
    output = _run_once(method, evidence, aimed, deadline)
    if isinstance(output, Refusal):
        return as_stated(output, policy)
    return with_accounts(output, Reference(problem))


def _run_once(
    method: Callable[[LearnThenTest], A | Refusal],
    evidence: Evidence,
    policy: Policy,
    deadline: Deadline,
) -> A | Refusal:
    procedure = _procedure(evidence, policy, deadline)
    output = method(procedure)
    if not isinstance(output, Refusal):
        return output

    try:
        loosened = propose(procedure.search, procedure.builder)
        if loosened is None:
            return without_offer(output, policy)
        loosened = loosened.model_copy(update={"confidence": policy.confidence})
        tried = method(_procedure(evidence, loosened, deadline))
    except SolveTimeout:
        return output.adding("The time ran out before a nearby policy was found.")
    return with_offer(output, policy, loosened, tried)


def _procedure(evidence: Evidence, policy: Policy, deadline: Deadline) -> LearnThenTest:
    problem = compile_policy(policy, evidence)
    if corrected := for_ladder(problem):
        return Ladder(_search(replace(problem, policy=corrected), deadline), deadline)
    return LearnThenTest(_search(problem, deadline), deadline)


def _search(problem: Problem, deadline: Deadline) -> Search:
    reference = Reference(problem)
    return (
        ThresholdSearch(reference) if problem.policy.criterion else DualSearch(reference, deadline)
    )
