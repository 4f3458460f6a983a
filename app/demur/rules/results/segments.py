"""What the totals of a result would hide of single segments."""

import numpy as np

from demur.rules.certify.trial import Trial
from demur.rules.policy.wording import series
from demur.rules.problem.rates import Rate
from demur.rules.search.reference import Reference

_FEW_ROWS = 30
_MOST_NAMED = 6


def warn_of_segments(reference: Reference, trial: Trial) -> list[str]:
    problem = reference.problem
    counted = Rate.overall(np.sum([rate.means[0].charges for rate in problem.counted.values()], 0))
    guessed, dear = [], []
    for constraint, rate in zip(problem.policy.constraints, problem.rates, strict=True):
        if rate.scope is None or not rate.scope.any():
            continue
        is_estimated = problem.policy.guarantee_of(constraint) == "estimated"
        if is_estimated and rate.scope @ reference.cell_mass @ rate.among < _FEW_ROWS:
            guessed.append(str(constraint.name))
        if (trial.observed(counted.within(rate.scope)) or 0) > 0.5:
            dear.append(str(constraint.name))
    warnings = []
    if guessed:
        warnings.append(
            f"The estimate rests on fewer than {_FEW_ROWS} rows for {_some(guessed)}. Do not rely "
            "on it: a running limit needs no such rows."
        )
    if dear:
        warnings.append(f"Most parts under {_some(dear)} go to review, or get a wrong answer.")
    return warnings


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return series(names[:_MOST_NAMED] + [f"{more} more"] * (more > 0))
