"""Refusals, worded for the person who set the limits."""

import math

import numpy as np

from demur.arrays import Floats
from demur.rules.certify.betting import plan_bet
from demur.rules.certify.bounds import rows_needed, tightest_limit, upper_bound
from demur.rules.certify.trial import LabelledSample, Trial
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.fields import listed
from demur.rules.policy.wording import either, percent, series
from demur.rules.problem.problem import Problem
from demur.rules.results.results import Refusal
from demur.rules.search.conflicts import conflict
from demur.rules.search.reference import Search

_MOST_GROWTH = 1e5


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
    if share and rates & {"reject", "review"}:
        detail += f" The novelty gate alone rejects {percent(round(share, 4))} of rows."
    return Refusal(
        code="infeasible", detail=detail, conflict=[problem.names[index] for index in indices]
    )


def contradicted(trial: Trial, indices: list[int]) -> Refusal:
    """The posterior promised more than labelled rows bear out, even under the safest rule."""
    problem = trial.sample.problem
    seen = [f"{trial.observed(problem.rates[index]) or 0:.3g}" for index in indices]
    others = " with the other limits" if len(problem.rates) > len(indices) else ""
    return Refusal(
        code="infeasible",
        detail=f"No rule on this model keeps {_limits(problem, indices)}{others}: the safest one "
        f"shows {series(seen)} on held-out rows.",
        conflict=problem.names,
    )


def shortage(certify: LabelledSample, tested: list[int]) -> Refusal | None:
    """A refusal if some share has too few certify rows to pass even with no fault among them."""
    problem = certify.problem
    short: dict[int, tuple[int, int | None]] = {}
    for index in tested:
        rate = problem.rates[index]
        have = min(certify.units(mean.among) for mean in rate.means)
        needed = 1
        if rate.is_share:
            needed = rows_needed(problem.limits[index], problem.policy.confidence) or 0
        if not 0 < needed <= have:
            short[index] = min(have, _likely_labelled(certify, index)), needed or None
    if not short:
        return None
    worst = max(short, key=lambda index: (short[index][1] or math.inf) / (short[index][0] + 0.5))
    have, least = short[worst]
    return _insufficient(
        certify, [worst, *(set(short) - {worst})], have, least, "with no fault among them"
    )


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
    return certify.units(among)


def unproven(trial: Trial, indices: list[int], rate_estimate: float) -> Refusal:
    """The safest rule seems to keep the first of these limits, but too narrowly to show it."""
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
    condition = f"if the safest rule's rate is {rate_estimate:.3g}"
    return _insufficient(trial.sample, indices, have, needed, condition)


def _insufficient(
    certify: LabelledSample, indices: list[int], have: int, needed: int | None, condition: str
) -> Refusal:
    problem, index = certify.problem, indices[0]
    constraint, confidence = problem.policy.constraints[index], problem.policy.confidence
    by_lot = certify.rows.lots is not None
    classes = constraint.of or _absent(certify, index)
    rows = "certify lots" if by_lot else "certify rows"
    if classes:
        rows += f" {'with' if by_lot else 'of'} class {either(classes)}"
    if constraint.rate == "label_error" and not by_lot:
        rows += f" labelled {either(constraint.said)}" if constraint.said else " that get a label"

    detail = f"To certify {_limits(problem, [index])} at {percent(confidence)} confidence "
    table = None
    if needed is None:
        detail += f"would take more {rows} than any table has; there are {have:,}."
        if constraint.rate in ("subset", "reject", "review"):
            detail += " To rule answers out, set `max_subset` to 1 or `costs.reject` to null."
    else:
        detail += f"takes at least {needed:,} {rows}, {condition}, and there are {have:,}."
        if have and problem.evidence.table_rows:
            table = math.ceil(problem.evidence.table_rows * needed / have)
            detail += (
                f" That means a table of about {table:,} rows, where this one has "
                f"{problem.evidence.table_rows:,}."
            )
    tightest = None
    if have and problem.rates[index].is_share:
        tightest = tightest_limit(have, confidence)
        if tightest > constraint.max:
            least = percent(math.ceil(tightest * 1e4) / 1e4)
            detail += f" Today, no limit under {least} can be certified."
    if len(indices) > 1:
        detail += f" The evidence is also short for {_limits(problem, indices[1:])}."
    return Refusal(
        code="insufficient_data",
        detail=detail,
        conflict=[problem.names[index] for index in indices],
        of=classes,
        rows_have=have,
        rows_needed=needed,
        table_rows_needed=table,
        unit="lots" if by_lot else "rows",
        tightest_limit=tightest,
    )


def _absent(certify: LabelledSample, index: int) -> str | list[str] | None:
    """The classes of a term that has no certify row at all."""
    problem = certify.problem
    empty = [mean.among for mean in problem.rates[index].means if not certify.units(mean.among)]
    if not empty:
        return None
    names = [name for name, among in zip(problem.evidence.classes, empty[0], strict=True) if among]
    return names[0] if len(names) == 1 else names


def _limits(problem: Problem, indices: list[int]) -> str:
    return series([f"{problem.names[index]} ≤ {problem.limits[index]:g}" for index in indices])
