"""A policy to show a model under, when the user names none."""

from contextlib import suppress

from demur.errors import SolveTimeout
from demur.model.evidence import Evidence
from demur.reports.frontier import candidate_limits, error_policy, forecast, tune_error
from demur.rules.policy.constraint import Guarantee
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution, raise_if_refused
from demur.rules.solver import solve_policy

_MOST_REVIEW = 0.5
_UNTESTED: Guarantee = "estimated"


def solve_example(evidence: Evidence) -> Solution:
    """An error limit that is chosen on the tune rows and tested once; failing that, no limit.

    With no limit a rule gives hardly a subset or a reject, and would show little of the model.
    """
    free = Policy(constraints=[])
    half = tune_error(evidence, free) / 2
    policies = (
        error_policy(free, limit, next(iter(evidence.guarantees), _UNTESTED))
        for limit in candidate_limits(evidence, free)
        if limit >= half
    )
    for policy in policies:
        result = forecast(evidence, policy)
        if result and result.shares.label >= 1 - _MOST_REVIEW:
            with suppress(SolveTimeout):
                if isinstance(solution := solve_policy(evidence, policy), Solution):
                    return solution
            break  # A second try would be a search on the certify rows.
    return raise_if_refused(solve_policy(evidence, free))
