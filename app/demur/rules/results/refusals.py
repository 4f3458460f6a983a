"""Refusals of limits that no rule keeps, and the words that all refusals share."""

from typing import Literal

from demur.arrays import Floats
from demur.model.evidence import Evidence
from demur.rules.certify.performance import Performance
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import percent, series, some_of
from demur.rules.problem.problem import Problem
from demur.rules.results.results import Refusal
from demur.rules.search.conflicts import conflict
from demur.rules.search.reference import Search


def infeasible(search: Search, limits: Floats) -> Refusal:
    problem = search.reference.problem
    indices = conflict(search, limits)
    detail = f"No rule on this model keeps {name_limits(problem, indices)}"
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
    detail += only_the_likeliest(problem, indices)
    return Refusal(
        code="infeasible", detail=detail, conflict=[problem.names[index] for index in indices]
    )


def contradicted(measured: Performance, indices: list[int]) -> Refusal:
    """The posterior promised more than labelled rows bear out, and by more than chance."""
    problem = measured.problem
    seen = [f"{measured.observed(problem.rates[index]) or 0:.3g}" for index in indices]
    others = " with the other limits" if len(problem.rates) > len(indices) else ""
    rows = f"{measured.units(problem.rates[indices[0]]):,} " if len(indices) == 1 else "the "
    return Refusal(
        code="infeasible",
        detail=f"No rule was found that keeps {name_limits(problem, indices)}{others}: one that "
        f"was solved for it shows {series(seen)} on {rows}{name_rows(problem.evidence)}, which is "
        "more than chance explains.",
        conflict=problem.names,
    )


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


def only_the_likeliest(problem: Problem, indices: list[int]) -> str:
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


def name_rows(evidence: Evidence) -> str:
    """Such as "certify rows"."""
    return f"{evidence.tested_rows} {unit_of(evidence)}"


def unit_of(evidence: Evidence) -> Literal["rows", "lots"]:
    return "rows" if evidence.certify.lots is None else "lots"


def name_limits(problem: Problem, indices: list[int]) -> str:
    return some_of([f"{problem.names[at]} ≤ {problem.limits[at]:g}" for at in indices], 12)
