"""What a solve adds for running limits: their checks, their controls and their allowances."""

from dataclasses import replace

import numpy as np

from demur.errors import InvalidInput
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import origin_of
from demur.rules.policy.wording import says, series
from demur.rules.problem.problem import Problem
from demur.rules.results.results import A, ConstraintResult, Refusal
from demur.rules.rule.rule import Rule
from demur.rules.rule.steering import Control, Steering
from demur.rules.running.allowance import first_allowance, parts_to_outgrow, swamping
from demur.rules.running.limit import PartwiseLimit, is_sum_over_parts, limits_of
from demur.rules.search.reference import Reference

# An account charges a find about 1.17 times what it stands for. A rule that is solved for this
# share of the limit therefore earns a little credit, and a steady line stays where it began.
_AIM = 0.8


def check_running(problem: Problem) -> None:
    """Raises InvalidInput for a running limit that no account could keep."""
    policy = problem.policy
    for index, (constraint, rate) in enumerate(zip(policy.constraints, problem.rates, strict=True)):
        if not policy.is_running(constraint):
            continue
        if not policy.audit:
            field, why = "audit", "it counts faults by audits. Set `audit` above 0, such as to 0.1"
        elif not problem.menu.rejects:
            field = "options" if policy.options else "costs.reject"
            why = "the line screens by rejecting parts, and rejects are off"
        elif policy.criterion:
            field, why = "criterion", "it moves multipliers, and a `criterion` has none"
        elif not is_sum_over_parts(rate):
            field = f"constraints.{origin_of(policy, index)}.terms"
            why = "its terms have different denominators, so it is no sum over parts"
        elif policy.priors is not None and rate.among.sum() > 1:
            field, why = "priors", "it counts the line's own parts, which `priors` would reweight"
        else:
            continue
        raise InvalidInput(f"{constraint.name} cannot be a running limit: {why}.", field=field)


def aim_lower(problem: Problem) -> Policy:
    """The policy to solve for: each running limit on audited faults is a little tighter."""
    policy = problem.policy
    constraints = list(policy.constraints)
    for index, limit in limits_of(problem).items():
        is_audited_fault = limit.needs_audits and not limit.counts_rejects
        if policy.is_running(limit.constraint) and is_audited_fault and limit.limit > 0:
            constraints[index] = limit.constraint.model_copy(update={"max": _AIM * limit.limit})
    return policy.model_copy(update={"constraints": constraints})


def with_accounts(accepted: A, reference: Reference) -> A:
    """What was solved for `aim_lower`, under the reference's own policy, and with its steering."""
    policy, rule = reference.problem.policy, accepted.rule
    limits = limits_of(reference.problem)
    steering = _steering(reference, rule, limits)
    controls = {each.name: each for each in steering.controls if each.is_running}
    counted, warnings = _counted_shares(reference, rule), []
    constraints: list[ConstraintResult] = []
    for index, stated in enumerate(accepted.result.constraints):
        if control := controls.get(stated.name):
            constraint = policy.constraints[index]
            allowance = first_allowance(control, policy.audit, policy.confidence)
            allowed = abs(constraint.max) * counted[index]
            changes = {
                "max": constraint.max,
                "says": says(constraint, by_lot=False),
                "allowance": allowance,
                "allowance_parts": parts_to_outgrow(allowance, allowed),
            }
            stated = stated.model_copy(update=changes)
            warnings += swamping(control, allowed, policy.audit, policy.confidence)
            warnings += _unsteered(control)
        constraints.append(stated)
    if steering.fragile:
        warnings.append(
            f"The test of {series(steering.fragile)} is suspended whenever a running limit has "
            "moved the rule, since the line then holds more parts."
        )
    accepted = replace(accepted, policy=policy, rule=replace(rule, steering=steering))
    warnings += accepted.result.warnings
    return accepted.with_result(constraints=constraints, warnings=warnings)


def as_stated(refusal: Refusal, policy: Policy) -> Refusal:
    """The refusal of `aim_lower`'s policy, with no limit of `nearest` tighter than was asked."""
    nearest = refusal.nearest
    for index, stated in enumerate(policy.constraints):
        if nearest and nearest.constraints[index].max < stated.max:
            nearest = nearest.with_limit(index, stated.max)
    return refusal.model_copy(update={"nearest": nearest})


def _steering(reference: Reference, rule: Rule, limits: dict[int, PartwiseLimit]) -> Steering:
    problem = reference.problem
    policy, alpha = problem.policy, reference.linear(problem.limits)[0]
    running = [policy.is_running(each) for each in policy.constraints]
    # To spare people, a move may give answers that the solved rule withheld. Only accounts can
    # tell when that has gone too far.
    may_answer_more = not problem.tested.any() and all(
        is_running or (index in limits and limits[index].counts_rejects)
        for index, is_running in enumerate(running)
    )
    controls, reject = [], abs(policy.costs.reject or 0)
    for index, limit in limits.items():
        if running[index] or (limit.counts_rejects and not limit.needs_audits):
            change = reference.rule(np.eye(len(running))[index], alpha).weights
            direction = change - reference.unconstrained.weights
            cells = None if limit.scope is None else np.flatnonzero(limit.scope).tolist()
            if problem.cells:  # It is the same in each of its cells.
                direction = direction[:, cells[0] if cells else 0]
            size = float(np.abs(direction).max()) or 1.0
            control = Control(
                name=problem.names[index],
                account=limit.account,
                direction=direction / size,
                price=float(rule.multipliers[index]) / rule.cost_unit * size,
                base=(reject / rule.cost_unit or 1.0) if limit.counts_rejects else 1.0,
                risky=limit.risky,
                span=limit.span,
                needs_audits=limit.needs_audits,
                counts_rejects=limit.counts_rejects,
                is_running=running[index],
                cells=cells,
                steers=running[index] and (may_answer_more or not limit.counts_rejects),
            )
            controls.append(control)
    classes = tuple(problem.evidence.classes)
    tested = np.flatnonzero(problem.tested).tolist()
    fragile = [problem.names[k] for k in tested if problem.counts_rejects(problem.rates[k])]
    return Steering(classes, tuple(controls), all(running), bool(tested), fragile)


def _counted_shares(reference: Reference, rule: Rule) -> list[float]:
    """The share of all parts that each limit is expected to count."""
    mass = reference.cell_mass * reference.problem.prior_ratio
    given = reference.denominators @ reference.tally(rule) + reference.is_plain
    return [
        float(((mass if rate.scope is None else mass[rate.scope]) @ rate.among).sum() * each)
        / float(mass.sum())
        for rate, each in zip(reference.problem.rates, given, strict=True)
    ]


def _unsteered(control: Control) -> list[str]:
    if control.steers:
        return []
    return [
        f"{control.name} is counted, but the line will not move to keep it: that could break a "
        "limit that is not running. An alarm says when it gives way."
    ]
