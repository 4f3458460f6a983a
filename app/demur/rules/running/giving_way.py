"""Solves without the limits on people, and states them again in the result."""

from collections.abc import Collection
from dataclasses import replace

from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import says, series
from demur.rules.results.results import Solution

_NEVER_BINDS = 1e6


def without_limits(policy: Policy, places: Collection[int]) -> Policy:
    """The policy, in which the constraints at these places no longer bind."""
    constraints = [
        each.model_copy(update={"max": _NEVER_BINDS}) if index in places else each
        for index, each in enumerate(policy.constraints)
    ]
    return policy.model_copy(update={"constraints": constraints})


def given_way(solution: Solution, policy: Policy, places: Collection[int]) -> Solution:
    """A solution of `without_limits`, with those limits as `policy` states them, and a warning."""
    stated = [
        each.model_copy(update={"max": asked.max, "says": says(asked, by_lot=False)})
        for each, asked in zip(solution.result.constraints, policy.constraints, strict=True)
    ]
    warning = (
        f"This model cannot keep {series([stated[index].name for index in places])} beside the "
        "limits on faults, which come first."
    )
    changes = {"constraints": stated, "warnings": [warning, *solution.result.warnings]}
    return replace(solution, result=solution.result.model_copy(update=changes))
