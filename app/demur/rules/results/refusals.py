"""Refusals, worded for the person who set the limits."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from demur.arrays import Floats
from demur.rules.certify.betting import plan_bet
from demur.rules.certify.bounds import rows_needed, tightest_limit, upper_bound
from demur.rules.certify.faultless import faultless_limit
from demur.rules.certify.trial import LabelledSample, Trial
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.fields import listed
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import among_segments, either, percent, series
from demur.rules.problem.problem import Problem
from demur.rules.results.folds import with_folds_advice
from demur.rules.results.results import Refusal
from demur.rules.results.sources import in_source_terms
from demur.rules.search.conflicts import conflict
from demur.rules.search.reference import Search

_MOST_GROWTH = 1e5
CANNOT_TELL = "These rows cannot tell whether this model can keep the limits at all."


def infeasible(search: Search, limits: Floats) -> Refusal:
    problem = search.reference.problem
    indices = conflict(search, limits)
    detail = f"No rule on this model keeps {_limits(problem, indices)}"
    detail += " together." if len(indices) > 1 else "."
    if not problem.policy.criterion and search.is_possible(limits):
        detail += (
            " Only a randomised rule would, answering some rows one way and rows that the model "
            "cannot tell from them another way, and demur gives one row one answer."
        )
    rates = {problem.policy.constraints[index].rate for index in indices}
    share = search.reference.unconstrained.novel(search.reference.scores).mean()
    if "workload" in rates and problem.policy.audit:
        detail += f" The audits alone take {percent(problem.policy.audit)} of rows."
    if share and rates & {"reject", "review", "workload"}:
        detail += f" The novelty gate alone rejects {percent(round(share, 4))} of rows."
    detail += _only_the_likeliest(problem, indices)
    return Refusal(
        code="infeasible", detail=detail, conflict=[problem.names[index] for index in indices]
    )


def contradicted(trial: Trial, indices: list[int]) -> Refusal:
    """The posterior promised more than labelled rows bear out, and by more than chance."""
    problem = trial.sample.problem
    seen = [f"{trial.observed(problem.rates[index]) or 0:.3g}" for index in indices]
    others = " with the other limits" if len(problem.rates) > len(indices) else ""
    rows = f"{trial.units(problem.rates[indices[0]]):,} " if len(indices) == 1 else "the "
    return Refusal(
        code="infeasible",
        detail=f"No rule was found that keeps {_limits(problem, indices)}{others}: one that was "
        f"solved for it shows {series(seen)} on {rows}{_rows(trial.sample)}, which is more "
        "than chance explains.",
        conflict=problem.names,
    )


def unlikely(problem: Problem, indices: list[int]) -> str:
    together = " together" if len(indices) > 1 else ""
    return (
        f"No rule keeps {_limits(problem, indices)}{together} on the {problem.evidence.tuned_rows} "
        "rows, but they cannot tell whether that is the model or chance."
    )


def unsettled(certify: LabelledSample, indices: list[int], growth: float) -> Refusal:
    """The limits seem out of reach, and it would take `growth` times the rows to be sure."""
    problem = certify.problem
    have = certify.units(np.ones(len(certify.mass), bool))
    needed = math.ceil(max(have, 1) * growth)
    detail = (
        f"{unlikely(problem, indices)} To tell would take about {needed:,} "
        f"{_rows(certify)}, and there are {have:,}.{_only_the_likeliest(problem, indices)}"
    )
    refusal = Refusal(
        code="insufficient_data",
        detail=detail,
        conflict=[problem.names[index] for index in indices],
        rows_have=have,
        rows_needed=needed,
        unit=_unit(certify),
        undecided=True,
    )
    return in_source_terms(refusal, problem.evidence, None)


def shortage(
    certify: LabelledSample, tested: list[int], doubt: Callable[[list[int]], str | None]
) -> Refusal | None:
    """A refusal if some share has too few certify rows to pass even with no fault among them.

    `doubt` is given the limits that are short, and says why more rows may not be enough.
    """
    problem = certify.problem
    short: dict[int, tuple[int, int | None]] = {}
    for index in tested:
        rate = problem.rates[index]
        have = min(certify.units(mean.among, mean.scope) for mean in rate.means)
        labelled, needed = min(have, _likely_labelled(certify, index)), 1
        if certify.is_binomial(rate):  # Any further row with that label would be a fault.
            have = labelled
        if rate.is_share:
            needed = rows_needed(problem.limits[index], problem.policy.confidence) or 0
        if not 0 < needed <= have:
            short[index] = labelled, needed or None
    if not short:
        return None
    worst = max(short, key=lambda index: (short[index][1] or math.inf) / (short[index][0] + 0.5))
    have, least = short[worst]
    indices = [worst, *(set(short) - {worst})]
    refusal = _insufficient(certify, indices, have, least, "with no fault among them")
    return _doubted(refusal, doubt(indices))


def _likely_labelled(certify: LabelledSample, index: int) -> int:
    """About how many rows a good rule would give the labels that a `label_error` is counted on."""
    classes, constraint = (
        certify.problem.evidence.classes,
        certify.problem.policy.constraints[index],
    )
    among = np.ones(len(classes), bool)
    if constraint.rate == "label_error" and constraint.said:
        said = [ClassIndex(classes).find(name, "as") for name in listed(constraint.said)]
        among = np.isin(np.arange(len(classes)), said)
    return certify.units(among, certify.problem.rates[index].scope)


def unproven(trial: Trial, indices: list[int], rate_estimate: float, doubt: str | None) -> Refusal:
    """The rule that was tested may keep the first of these limits, but did not show it."""
    problem, index = trial.sample.problem, indices[0]
    rate, limit = problem.rates[index], float(problem.limits[index])
    confidence, have = problem.policy.confidence, trial.units(problem.rates[index])

    def would_pass(growth: float) -> bool:
        if trial.sample.is_binomial(rate):
            rows = math.ceil(max(have, 1) * growth)
            return upper_bound(round(rate_estimate * rows), rows, confidence) <= limit
        samples = trial.strata(rate, limit)
        alpha = (1 - confidence) / len(samples)
        sizes = [growth * sample.sizes.clip(1) for sample in samples]
        width = sum(plan_bet(*pair, alpha).width for pair in zip(samples, sizes, strict=True))
        return rate_estimate + width <= limit

    growth = 1.02
    while growth < _MOST_GROWTH and not would_pass(growth):
        growth *= 1.05
    needed = math.ceil(max(have, 1) * growth) if growth < _MOST_GROWTH else None
    condition = f"if the rule's rate is {rate_estimate:.3g}"
    if (seen := trial.observed(rate)) is not None and f"{seen:.3g}" != f"{rate_estimate:.3g}":
        condition += f" (it shows {seen:.3g} so far)"
    return _doubted(_insufficient(trial.sample, indices, have, needed, condition), doubt)


def _doubted(refusal: Refusal, doubt: str | None) -> Refusal:
    return refusal.adding(doubt, undecided=True) if doubt and refusal.rows_needed else refusal


def _insufficient(
    certify: LabelledSample, indices: list[int], have: int, needed: int | None, condition: str
) -> Refusal:
    problem, index = certify.problem, indices[0]
    constraint, confidence = problem.policy.constraints[index], problem.policy.confidence
    by_lot = certify.rows.lots is not None
    classes = constraint.of or _absent(certify, index)
    rows = _rows(certify)
    if classes:
        rows += f" {'with' if by_lot else 'of'} class {either(classes)}"
    if segment := among_segments(constraint):
        rows += f" {segment[0].lower()}{segment[1:]}"
    if constraint.rate == "label_error" and not by_lot:
        rows += f" labelled {either(constraint.said)}" if constraint.said else " that get a label"

    guarantee = problem.policy.guarantee_of(constraint)
    verb = "certify" if guarantee == "certified" else "cross-validate"
    detail = f"To {verb} {_limits(problem, [index])} at {percent(confidence)} confidence "
    if needed is None:
        detail += f"would take more {rows} than any table has; there are {have:,}."
        detail += _ruling_out(problem, index)
    else:
        detail += f"takes at least {needed:,} {rows}, {condition}, and there are {have:,}."
    refusal = Refusal(
        code="insufficient_data",
        detail=detail,
        conflict=[problem.names[index] for index in indices],
        of=classes,
        rows_have=have,
        rows_needed=needed,
        unit=_unit(certify),
    )
    rate = problem.rates[index]
    among = min((mean.among for mean in rate.means), key=certify.units)
    is_narrower = rate.per or rate.scope is not None
    refusal = in_source_terms(refusal, problem.evidence, None if is_narrower else among)
    # Another rule may give more labels than this one did.
    most = max(have, _likely_labelled(certify, index)) if rate.per else have
    if most and rate.is_share:
        tightest = tightest_limit(most, confidence)
        if by_lot and among is not None and not certify.averages_lots(rate):
            tightest = faultless_limit(problem.evidence, rate.among, confidence)
        tightest = min(tightest * (1 + 1e-9), 1)  # So that rounding cannot refuse this very figure.
        refusal = refusal.model_copy(update={"tightest_limit": tightest})
        if tightest > constraint.max:
            least = percent(math.ceil(tightest * 1e4) / 1e4)
            refusal = refusal.adding(f"Today, no limit under {least} can be {guarantee}.")
    refusal = with_folds_advice(refusal, problem, index, among)
    if len(indices) > 1:
        refusal = refusal.adding(f"The evidence is also short for {_limits(problem, indices[1:])}.")
    if segment:
        refusal = refusal.adding(
            "A running limit needs no such rows. Or name the other segments in `where`, and leave "
            "this one without the limit."
        )
    return refusal


def with_gained_advice(refusal: Refusal, policy: Policy) -> Refusal:
    """Says so if a limit at fault counts more classes than its author named."""
    at_fault = [each for each in policy.constraints if each.name in refusal.conflict]
    gained = list(dict.fromkeys(name for each in at_fault for name in each.gained))
    if not gained:
        return refusal
    return refusal.adding(
        f"Faults on {series(gained)} count too, as they did while the line's model lacked that "
        "class. A limit's `without` leaves a class out."
    )


def _only_the_likeliest(problem: Problem, indices: list[int]) -> str:
    """For limits that tell one label from another, which a less likely label might keep."""
    policy = problem.policy
    limits = [policy.constraints[index] for index in indices]
    if not problem.likeliest_only or policy.criterion:
        return ""
    if not any(each.tells_classes_apart for each in limits):
        return ""
    return (
        " A part gets its likeliest label or is held, unless `costs.error` or `costs.confusions` "
        "puts a price on a wrong label."
    )


def _ruling_out(problem: Problem, index: int) -> str:
    """How to take the answers that a limit counts off the menu, so that it needs no rows."""
    policy, rate = problem.policy, problem.policy.constraints[index].rate
    if rate not in ("subset", "reject", "review"):
        return ""
    if policy.options is not None:
        return " To rule such answers out, take them out of `options`."
    steps = []
    has_subsets = policy.max_subset > 1 and problem.menu.classes > 2 and not policy.criterion
    if rate != "reject" and has_subsets:
        steps.append("set `max_subset` to 1")
    if rate != "subset" and problem.menu.rejects:
        steps += ["leave `criterion` out"] if policy.criterion else []
        steps.append("set `costs.reject` to null")
    return f" To rule such answers out, {series(steps)}." if steps else ""


def _rows(certify: LabelledSample) -> str:
    return f"{certify.problem.evidence.tested_rows} {_unit(certify)}"


def _unit(certify: LabelledSample) -> Literal["rows", "lots"]:
    return "rows" if certify.rows.lots is None else "lots"


def _absent(certify: LabelledSample, index: int) -> str | list[str] | None:
    """The classes of a term that has no certify row at all."""
    problem = certify.problem
    means = problem.rates[index].means
    empty = [mean.among for mean in means if not certify.units(mean.among, mean.scope)]
    if not empty or empty[0].all():
        return None
    names = [name for name, among in zip(problem.evidence.classes, empty[0], strict=True) if among]
    return names[0] if len(names) == 1 else names


def _limits(problem: Problem, indices: list[int]) -> str:
    shown = [f"{problem.names[index]} ≤ {problem.limits[index]:g}" for index in indices[:12]]
    return series(shown + [f"{len(indices) - 12} more"] * (len(indices) > 12))
