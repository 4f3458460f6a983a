"""The true rates of a rule's answers, worked out from the definitions alone.

Nothing here uses the solver's charges or tallies, so a fault in those cannot hide itself.
"""

from typing import Any

import numpy as np

from benchmarks.promise.populations import CLASSES
from demur.arrays import Bools, Floats
from demur.rules.rule.answers import Answers
from demur.rules.rule.menu import KINDS

Json = dict[str, Any]


def true_rates(policy: Json, answers: Answers, joint: Floats) -> Floats:
    """(K,) the rate of each constraint, where point m and class j have probability joint[m, j]."""
    if priors := policy.get("priors"):
        joint = joint / joint.sum(axis=0) * [priors[name] for name in CLASSES]
    rates = []
    for constraint in policy["constraints"]:
        if "matrix" in constraint:
            chosen = _options_chosen(policy["options"], answers)
            rates.append((np.array(constraint["matrix"])[chosen] * joint).sum())
        else:
            terms = constraint.get("terms", [constraint])
            rates.append(sum(term.get("weight", 1) * _rate(term, answers, joint) for term in terms))
    return np.array(rates)


def true_cost(policy: Json, answers: Answers, joint: Floats) -> float:
    """The mean cost, where only a reject's differs from the default."""
    error, reject = (_rate({"rate": rate}, answers, joint) for rate in ("error", "reject"))
    is_subset = answers.kind == KINDS.index("subset")
    extra = is_subset * (answers.members.sum(axis=1) - 1) @ (joint * answers.members).sum(axis=1)
    return float(error + policy["costs"]["reject"] * reject + 0.5 * extra)


def true_excess(constraint: Json, answers: Answers) -> Floats:
    """(M, N) fault − limit·counted, for a constraint whose terms have one denominator."""
    terms = constraint.get("terms", [constraint])
    faults = sum(term.get("weight", 1) * _counts(term, answers)[0] for term in terms)
    return faults - constraint["max"] * _counts(terms[0], answers)[1]


def _rate(term: Json, answers: Answers, joint: Floats) -> float:
    faults, among = ((joint * each).sum() for each in _counts(term, answers))
    return float(faults / among) if among else 0.0


def _counts(term: Json, answers: Answers) -> tuple[Floats, Floats]:
    """(M, N) each: what point m adds to the rate's numerator and denominator, if of class j."""
    label, subset, reject = ((answers.kind == KINDS.index(kind))[:, None] for kind in KINDS)
    holds = answers.members
    classes = holds.shape[1]
    said = label & holds[:, _mask(term.get("as"), classes)].any(axis=1, keepdims=True)
    losses = {
        "error": ~reject & ~holds,
        "indecision": subset & holds,
        "subset": subset,
        "reject": reject,
        "review": ~label,
        "confusion": said,
        "label_error": said & ~holds,
        "set_size": np.where(reject, classes, holds.sum(axis=1, keepdims=True)),
    }
    among = np.ones(holds.shape) * _mask(term.get("class"), classes)
    return among * losses[term["rate"]], among * said if term["rate"] == "label_error" else among


def _options_chosen(options: list[list[str]], answers: Answers) -> list[int]:
    """The index of each answer among the options. The reject is the one that holds every class."""
    held = answers.members | (answers.kind == KINDS.index("reject"))[:, None]
    matches = (held[:, None] == np.array([_mask(option) for option in options])).all(axis=2)
    assert (matches.sum(axis=1) == 1).all(), "an answer that the policy does not list"
    return list(matches.argmax(axis=1))


def _mask(names: str | list[str] | None, classes: int = len(CLASSES)) -> Bools:
    return np.ones(classes, bool) if names is None else np.isin(CLASSES[:classes], names)
