"""The result that goes with a rule: its rates, expected and observed, and what to beware of."""

from itertools import compress
from typing import Literal

import numpy as np

from demur.rules.certify.certificate import is_over_limit
from demur.rules.certify.performance import Performance
from demur.rules.policy.segmenting import SegmentLimit
from demur.rules.policy.wording import percent, says, series, some_of
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Rate
from demur.rules.results.results import ConstraintResult, Result, Shares
from demur.rules.rule.rule import Rule
from demur.rules.search.reference import Found, Reference

_NOTABLE_ERROR = 0.05
_CONTRADICTED = 0.9  # The confidence at which a result warns that an estimated limit is broken.
_ON_REVIEW = ("review", "workload", "reject", "subset", "indecision", "set_size")
_FEW_ROWS = 30


def summarise(
    reference: Reference,
    found: Found,
    measured: Performance,
    bounds: dict[int, float],
    seconds: float,
    doubtful: bool,
) -> Result:
    problem = reference.problem
    policy, rule = problem.policy, found.rule
    error, subset, reject = (measured.observed(rate) or 0 for rate in problem.counted.values())
    label = max(0.0, 1 - subset - reject)
    constraints = [
        ConstraintResult(
            name=problem.names[index],
            says=says(
                constraint, index in bounds and measured.sample.averages_lots(problem.rates[index])
            ),
            max=constraint.max,
            guarantee=policy.guarantee_of(constraint),
            expected=float(found.rates[index]),
            observed=measured.observed(problem.rates[index]),
            bound=bounds.get(index),
            rows=measured.units(problem.rates[index]),
            multiplier=None if rule.criterion else float(rule.multipliers[index]),
            constraint=constraint.origin if isinstance(constraint, SegmentLimit) else None,
            segment=constraint.segment if isinstance(constraint, SegmentLimit) else None,
        )
        for index, constraint in enumerate(policy.constraints)
    ]
    remedy = "Cross-validate" if problem.evidence.tested_rows == "out-of-fold" else "Certify"
    warnings = [
        f"{constraint.name} is only estimated, and the held-out rows contradict it: they show "
        f"{constraint.observed:.3g} against a limit of {constraint.max:g}. {remedy} it."
        for index, constraint in enumerate(constraints)
        if constraint.guarantee == "estimated" and is_over_limit([measured], index, _CONTRADICTED)
    ]
    if doubtful:
        rows = problem.evidence.tested_rows
        warnings.append(f"The {rows} rows are unlikely to bear these limits out: expect a refusal.")
    if label < 0.5 and constraints:
        warnings.append(f"These limits send {percent(round(1 - label, 3))} of all rows to review.")
    warnings += _errors_traded(reference, measured, error) + _warn_of_segments(reference, measured)
    caveats = list(problem.evidence.caveats) if problem.tested.any() else []
    return Result(
        cost=measured.observed(problem.cost) or 0,
        shares=Shares(label=label, subset=subset, reject=reject),
        error=error,
        workload=1 - label * (1 - policy.audit),
        constraints=constraints,
        measured_on=_name_rows(measured),
        doubtful=doubtful,
        expected_cost=found.cost,
        threshold=rule.threshold if rule.criterion else None,
        solve_ms=round(1000 * seconds, 2),
        warnings=warnings + caveats,
        caveats=caveats,
    )


def _name_rows(measured: Performance) -> Literal["certify", "folds", "tune"]:
    evidence = measured.problem.evidence
    if measured.sample.rows is not evidence.certify or evidence.is_learned:
        return "tune"
    return "certify" if evidence.can_certify else "folds"


def _errors_traded(reference: Reference, measured: Performance, error: float) -> list[str]:
    """A limit on one kind of error is kept by making others, unless a reject is cheaper."""
    if error < _NOTABLE_ERROR or not measured.rule.multipliers.any():
        return []
    counted = reference.problem.counted["error"]
    free = Performance(measured.sample, reference.unconstrained).observed(counted) or 0
    if error < free + _NOTABLE_ERROR:
        return []
    advice = _against_errors(reference.problem, measured.rule)
    return [
        f"To keep these limits, {percent(round(error, 3))} of all rows get a wrong answer, against "
        f"{percent(round(free, 3))} without them. {advice}"
    ]


def _against_errors(problem: Problem, rule: Rule) -> str:
    """Only what the policy has not done yet, and what its limits leave room for."""
    policy, costs = problem.policy, problem.policy.costs
    binding = list(compress(policy.constraints, rule.multipliers > 0))
    if on_review := [str(each.name) for each in binding if each.rate in _ON_REVIEW]:
        return f"To send doubtful rows to review instead, loosen {series(on_review, 'or')}."
    reviews = [len(answer) > 1 for answer in policy.options or ()]
    has_subsets = policy.max_subset > 1 and problem.menu.classes > 2
    steps = []
    if any(reviews) if reviews else has_subsets or problem.menu.rejects:
        overall = [each for each in policy.constraints if each.rate == "error" and not each.of]
        steps.append(f"tighten {overall[0].name}" if overall else "limit `error` too")
    if costs.matrix is None and costs.reject is None and not reviews:
        steps.append("give `costs.reject` a value below `costs.error`")
    elif costs.matrix is None and problem.menu.rejects and (costs.reject or 0) >= costs.error:
        steps.append("make `costs.reject` lower than `costs.error`")
    if not steps:
        return f"For fewer, loosen {series([str(each.name) for each in binding], 'or')}."
    return f"To send doubtful rows to review instead, {', or '.join(steps)}."


def _warn_of_segments(reference: Reference, measured: Performance) -> list[str]:
    """What the totals of a result would hide of single segments."""
    problem = reference.problem
    counted = Rate.overall(np.sum([rate.means[0].charges for rate in problem.counted.values()], 0))
    guessed, dear = [], []
    for constraint, rate in zip(problem.policy.constraints, problem.rates, strict=True):
        if rate.scope is None or not rate.scope.any():
            continue
        is_estimated = problem.policy.guarantee_of(constraint) == "estimated"
        if is_estimated and rate.scope @ reference.cell_mass @ rate.among < _FEW_ROWS:
            guessed.append(str(constraint.name))
        if (measured.observed(counted.within(rate.scope)) or 0) > 0.5:
            dear.append(str(constraint.name))
    warnings = []
    if guessed:
        warnings.append(
            f"The estimate rests on fewer than {_FEW_ROWS} rows for {some_of(guessed, 6)}. "
            "Do not rely on it: a running limit needs no such rows."
        )
    if dear:
        warnings.append(f"Most parts under {some_of(dear, 6)} go to review, or get a wrong answer.")
    return warnings
