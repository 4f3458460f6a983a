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
from demur.rules.policy.wording import series
from demur.rules.problem.problem import compile_policy
from demur.rules.results.nearest import propose, with_nearest, without_nearest
from demur.rules.results.refusals import with_gained_advice
from demur.rules.results.results import A, Forecast, LimitPlace, Refusal, Solution
from demur.rules.running.limit import limits_of
from demur.rules.running.planning import aim_lower, as_stated, check_running, with_steering
from demur.rules.search.deadline import Deadline
from demur.rules.search.dual_search import DualSearch
from demur.rules.search.reference import Reference
from demur.rules.search.threshold_search import ThresholdSearch

Method = Callable[[LearnThenTest], A | Refusal]
_NEVER_BINDS = 1e6


def solve_policy(evidence: Evidence, policy: Policy, seconds: float = 10.0) -> Solution | Refusal:
    """The rule to serve, with its certified limits tested on the certify rows."""
    return _run(lambda procedure: procedure.solve(), evidence, policy, Deadline(seconds))


def forecast_policy(
    evidence: Evidence, policy: Policy, seconds: float = 10.0
) -> Forecast | Refusal:
    """What `solve_policy` would probably give, from the tune rows. It spends no confidence."""
    return _run(lambda procedure: procedure.forecast(), evidence, policy, Deadline(seconds))


def solve_faults_first(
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
    aimed = aim_lower(problem).with_maxima(dict.fromkeys(on_people, _NEVER_BINDS))
    loose = _procedure(evidence, aimed, deadline).solve()
    if isinstance(loose, Refusal):
        return output
    names = series([problem.names[index] for index in on_people])
    warning = f"This model cannot keep {names} beside the limits on faults, which come first."
    loose = loose.with_result(warnings=[warning, *loose.result.warnings])
    return replace(with_steering(loose, Reference(problem)), policy=policy)


def _run(method: Method[A], evidence: Evidence, policy: Policy, deadline: Deadline) -> A | Refusal:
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
    method: Method[A], evidence: Evidence, policy: Policy, deadline: Deadline
) -> A | Refusal:
    """The tune rows alone say whether there is room to aim lower, so one test is made at most."""
    problem = compile_policy(policy, evidence)
    check_running(problem)
    aimed = aim_lower(problem)
    forecast = _procedure(evidence, aimed, deadline).forecast()
    if isinstance(forecast, Refusal) or forecast.result.doubtful:
        aimed = policy
    output = _run_once(method, evidence, aimed, deadline)
    if isinstance(output, Refusal):
        return as_stated(output, policy)
    return with_steering(output, Reference(problem))


def _run_once(
    method: Method[A], evidence: Evidence, policy: Policy, deadline: Deadline
) -> A | Refusal:
    procedure = _procedure(evidence, policy, deadline)
    output = method(procedure)
    if not isinstance(output, Refusal):
        return output

    try:
        loosened = propose(procedure.builder)
        if loosened is None:
            return without_nearest(output, policy)
        loosened = loosened.model_copy(update={"confidence": policy.confidence})
        tried = method(_procedure(evidence, loosened, deadline))
    except SolveTimeout:
        return output.adding("The time ran out before a nearby policy was found.")
    return with_nearest(output, policy, loosened, tried)


def _procedure(evidence: Evidence, policy: Policy, deadline: Deadline) -> LearnThenTest:
    problem = compile_policy(policy, evidence)
    if corrected := for_ladder(problem):
        return Ladder(DualSearch(Reference(replace(problem, policy=corrected)), deadline), deadline)
    reference = Reference(problem)
    search = ThresholdSearch(reference) if policy.criterion else DualSearch(reference, deadline)
    return LearnThenTest(search, deadline)
