"""What folds would allow a limit that is short of certify rows."""

import math

import numpy as np

from demur.arrays import Bools
from demur.rules.certify.bounds import tightest_limit
from demur.rules.certify.trial import LabelledSample
from demur.rules.policy.wording import percent
from demur.rules.problem.problem import Problem
from demur.rules.results.results import Refusal


def with_folds_advice(
    refusal: Refusal, problem: Problem, index: int, among: Bools | None
) -> Refusal:
    """`among` (N,) marks the classes whose rows the refusal counts, if it counts all of theirs."""
    have, needed = refusal.rows_have, refusal.rows_needed
    if have is None or needed is None:
        return refusal
    units = _fold_units(problem, have, among)
    if units <= have:
        return refusal
    how = "If every limit were cross-validated, this one"
    if not problem.evidence.folds:
        how = "After a fit with `--folds 5`, a cross-validated limit"
    count = f"all {units:,}" if among is not None else f"about {units:,}"
    enough = "that would do" if units >= needed else "those are still too few"
    advice = f"{how} would be tested on {count} such {refusal.unit}: {enough}."
    if problem.rates[index].is_share:
        least = percent(math.ceil(tightest_limit(units, problem.policy.confidence) * 1e4) / 1e4)
        advice += f" It could be as tight as {least}, though that promise is approximate."
    return refusal.adding(advice)


def _fold_units(problem: Problem, have: int, among: Bools | None) -> int:
    """How many rows or lots a cross-validated limit would have. At least so many, for lots."""
    evidence = problem.evidence
    if among is None:
        everything = np.ones(len(evidence.classes), bool)
        return have * _fold_units(problem, 0, everything) // evidence.certify.count_units()
    if evidence.fold_units is None:
        return LabelledSample(problem, evidence.cross_validated.certify).units(among)
    if among.all():
        return evidence.fold_units[-1]
    counts = np.array(evidence.fold_units[:-1])[among]
    return int(counts.sum() if evidence.certify.lots is None else counts.max())
