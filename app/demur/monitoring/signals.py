"""Signs of drift that need no outcome, each a mean that is compared with the certify rows'."""

from dataclasses import dataclass

import numpy as np

from demur.arrays import Floats
from demur.model.scoring.scores import Scores
from demur.monitoring.sequential import lower_bound
from demur.rules.problem.problem import Problem
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL, REJECT
from demur.rules.rule.rule import Rule

SIGNALS = {
    "review": "the share of rows that get a subset or a reject",
    "novelty": "the share of rows that are unlike the training rows",
    "expected_error": "the share of rows that the model expects to get a wrong answer",
}

_NOVEL_ABOVE = 0.995  # For a rule that has no gate of its own.
# No line is exactly like its table. A signal may rise by this relative tolerance, and at least
# by this absolute one, before it counts as drift.
_TOLERANCE, _LEAST_TOLERANCE = 0.25, 0.005


@dataclass(frozen=True)
class Baseline:
    """A signal's `value` on the certify rows, and the `threshold` that a line is tested against."""

    value: float
    threshold: float


def signal_values(rule: Rule, scores: Scores) -> dict[str, Floats]:
    """Each row's value (n,) in [0, 1], for each signal that the model can give."""
    answers = decide(rule, scores)
    missed = (answers.probabilities * ~answers.members).sum(axis=1).clip(0, 1)
    values = {"review": (answers.kind != LABEL).astype(np.float64)}
    if scores.novelty is not None:
        novel = answers.novel | (scores.novelty > (rule.novel_above or _NOVEL_ABOVE))
        values["novelty"] = novel.astype(np.float64)
    return values | {"expected_error": np.where(answers.kind == REJECT, 0.0, missed)}


def measure_baselines(problem: Problem, rule: Rule, alpha: float) -> dict[str, Baseline]:
    """Each threshold is a tolerance above a bound that fails with probability α.

    Classes are weighted by `priors`, and each lot counts as one observation.
    """
    rows = problem.evidence.certify
    counts = np.bincount(rows.labels, minlength=problem.menu.classes)
    mix = counts / counts.sum() if problem.priors is None else problem.priors
    weights = (mix / np.maximum(counts, 1))[rows.labels]
    unseen = float(mix[counts == 0].sum())
    units = rows.units
    heaviest = float(np.bincount(units, weights).max())
    baselines = {}
    for name, values in signal_values(rule, rows.scores).items():
        shares = (np.bincount(units, weights * values) / heaviest).clip(0, 1)
        bound = min(1.0, unseen + len(shares) * heaviest * (1 - lower_bound(1 - shares, alpha)))
        tolerance = max(_LEAST_TOLERANCE, _TOLERANCE * min(bound, 1 - bound))
        baselines[name] = Baseline(float(weights @ values), min(1.0, bound + tolerance))
    return baselines
