"""What a solve adds for running limits: their checks, their controls and their allowances."""

import math
from dataclasses import replace

import numpy as np

from demur.errors import InvalidInput
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import origin_of
from demur.rules.policy.wording import percent, says, series
from demur.rules.problem.problem import Problem
from demur.rules.results.results import A, ConstraintResult, Refusal
from demur.rules.rule.menu import charges_by_class
from demur.rules.rule.rule import Rule
from demur.rules.rule.steering import Control, Steering
from demur.rules.running.account import Account
from demur.rules.running.limit import is_sum_over_parts, limits_of
from demur.rules.search.reference import Reference

# An account charges a find about 1.17 times what it stands for. A rule that is solved for this
# share of the limit therefore earns a little credit, and a steady line stays where it began.
_AIM = 0.8
_HORIZON = 50_000  # Parts. An allowance above what the limit allows in so many swamps it.
_AUDIT_SHARES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0)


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
    maxima = {}
    for index, limit in limits_of(problem).items():
        is_audited_fault = limit.needs_audits and not limit.counts_rejects
        if policy.is_running(limit.constraint) and is_audited_fault and limit.max > 0:
            maxima[index] = _AIM * limit.max
    return policy.with_maxima(maxima)


def with_steering(accepted: A, reference: Reference) -> A:
    """What was solved for other limits, under the reference's own policy, and with its steering."""
    policy, rule = reference.problem.policy, accepted.rule
    steering = _steering(reference, rule)
    controls = {each.name: each for each in steering.controls if each.is_running}
    counted, warnings = _counted_shares(reference, rule), []
    constraints: list[ConstraintResult] = []
    for index, stated in enumerate(accepted.result.constraints):
        asked = policy.constraints[index]
        if stated.max != asked.max:
            stated = stated.model_copy(update={"max": asked.max, "says": says(asked, by_lot=False)})
        if control := controls.get(stated.name):
            allowance = _first_allowance(control, policy.audit, policy.confidence)
            allowed = abs(asked.max) * counted[index]  # In faults for each part.
            parts = math.ceil(10 * allowance / allowed) if allowed > 1e-12 else None
            stated = stated.model_copy(update={"allowance": allowance, "allowance_parts": parts})
            warnings += _swamping(control, allowed, policy.audit, policy.confidence)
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


def _steering(reference: Reference, rule: Rule) -> Steering:
    problem, limits = reference.problem, limits_of(reference.problem)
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
            scope = limit.rate.scope
            cells = None if scope is None else np.flatnonzero(scope).tolist()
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
    fragile = [problem.names[k] for k in tested if _rises_with_rejects(problem, k)]
    return Steering(classes, tuple(controls), all(running), bool(tested), fragile)


def _rises_with_rejects(problem: Problem, index: int) -> bool:
    """Whether a limit's rate can rise when an answer is turned into a reject."""
    menu, rate = problem.menu, problem.rates[index]
    if rate.per is not None:
        return True
    reject = menu.fold(np.zeros((1, menu.classes), bool))
    for mean in rate.means:
        [charged] = charges_by_class(menu, mean.charges, reject)
        if (charged > menu.extremes(mean.charges)[0])[mean.among].any():
            return True
    return False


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


def _first_allowance(control: Control, audit: float, confidence: float) -> float:
    """In faults, for an account that opens at this audit share."""
    return Account().under(control, audit).allowance(confidence)


def _swamping(control: Control, allowed: float, audit: float, confidence: float) -> list[str]:
    """A warning if the allowance dwarfs the limit, with an audit share at which it would not."""
    budget, allowance = _HORIZON * allowed, _first_allowance(control, audit, confidence)
    if not control.needs_audits or budget >= allowance:
        return []
    if budget == 0:
        return [
            f"{control.name} allows no fault, so all that it promises is its allowance of "
            f"{allowance:,.0f} faults. A higher `audit` makes that smaller."
        ]
    enough = (
        each for each in _AUDIT_SHARES if _first_allowance(control, each, confidence) <= budget
    )
    advice = "No audit share brings it under that, so certify this limit too, if you can."
    if share := next(enough, None):
        advice = f"An `audit` of {share:g} would bring it under that."
    return [
        f"With {percent(audit)} of parts audited, the allowance of {control.name} swamps its "
        f"limit: it is {allowance:,.0f} faults, where the limit allows {budget:,.0f} in "
        f"{_HORIZON:,} parts. {advice}"
    ]
