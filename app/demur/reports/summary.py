"""The head of the report: what becomes of the rows, and how each limit fares."""

from dataclasses import dataclass

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.evaluation.estimates import Estimate, estimate_rate
from demur.evaluation.losses import NEW_CLASS, Losses, losses, wrong_answers
from demur.reports.subject import Subject, WeightedRows
from demur.rules.problem.limits import Limit, compile_limits
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import ConstraintResult
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import KINDS


@dataclass(frozen=True)
class Standing:
    """A constraint's result from its solve, with its rate on the rows that the page shows.

    `interval` is given for a user's table. The certify rows have the certificate's bound.
    """

    result: ConstraintResult
    is_share: bool
    observed: float | None
    interval: tuple[float, float] | None

    @property
    def is_over(self) -> bool:
        return self.observed is not None and self.observed > self.result.max

    @property
    def is_contradicted(self) -> bool:
        """Whether the rows are over the limit by more than chance would explain."""
        return self.interval is not None and self.interval[0] > self.result.max


@dataclass(frozen=True)
class Summary:
    """`counts` are of the rows, and `shares` of the parts that they stand for.

    Each has the kinds of answer, `novel`, `wrong`, and `wrong_alone`: those that would be wrong if
    each row got its likeliest class.
    """

    rows: int
    counts: dict[str, int]
    shares: dict[str, Estimate | None]
    standings: list[Standing]


def summarise(subject: Subject) -> Summary:
    shown, evidence = subject.shown, subject.model.evidence
    sample = shown.audits or WeightedRows(shown.rows, np.ones(shown.size), 1.0)
    scores, labels = sample.rows.scores, sample.rows.labels
    answers = decide(subject.rule, scores)
    priors = compile_policy(subject.policy, evidence).priors if subject.policy.priors else None

    def standing(result: ConstraintResult, limit: Limit) -> Standing:
        cells = limit.cells.of(scores) if limit.cells else np.zeros_like(labels)
        chances, floor = sample.chances, sample.floor
        if priors is not None and limit.rate.among.sum() > 1:
            surplus = _surplus(labels, limit.covers(cells) / chances, priors)
            chances, floor = chances * surplus, floor * float(surplus.min())
        found = estimate_rate(losses(limit, answers.members, labels, cells), chances, floor)
        interval = found.interval if found and subject.table else None
        return Standing(result, limit.constraint.is_share, found.value if found else None, interval)

    flags: dict[str, Bools] = {
        **{name: answers.kind == kind for kind, name in enumerate(KINDS)},
        "novel": answers.novel,
        "wrong": wrong_answers(answers.members, labels),
        "wrong_alone": answers.probabilities.argmax(axis=1) != labels,
    }
    limits = compile_limits(subject.policy, evidence.classes, evidence.segments)
    return Summary(
        len(labels),
        {name: int(each.sum()) for name, each in flags.items()},
        {
            name: estimate_rate([Losses.of_share(each)], sample.chances, sample.floor)
            for name, each in flags.items()
        },
        _worst_first(list(map(standing, subject.result.constraints, limits))),
    )


def _surplus(labels: Ints, weights: Floats, priors: Floats) -> Floats:
    """(n,) how many times commoner each row's class is than in `priors`, or 1 if it is new."""
    known = np.flatnonzero((labels != NEW_CLASS) & (weights > 0))
    mass, surplus = np.bincount(labels[known], weights[known], len(priors)), np.ones(len(labels))
    surplus[known] = mass[labels[known]] / mass.sum() / priors[labels[known]]
    return surplus


def _worst_first(standings: list[Standing]) -> list[Standing]:
    """The limits keep their order, and the segments of each go from the highest rate down."""
    if standings and standings[0].result.constraint is None:  # The policy names no segment.
        return standings
    return sorted(standings, key=lambda each: (each.result.constraint, -(each.observed or 0)))
