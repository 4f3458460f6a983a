"""The head of the report: what becomes of the rows, and how each limit fares."""

from dataclasses import dataclass, replace

import numpy as np

from demur.model.evidence import HeldOut
from demur.reports.intervals import Interval, rate_interval, share_interval
from demur.reports.subject import Subject
from demur.rules.certify.trial import LabelledSample, Trial
from demur.rules.policy.constraint import Constraint
from demur.rules.problem.problem import Problem, compile_policy
from demur.rules.problem.rates import Mean, Rate
from demur.rules.problem.stand_ins import NEW_CLASS, with_stand_ins
from demur.rules.results.results import ConstraintResult
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL, REJECT, SUBSET
from demur.rules.rule.rule import Rule


@dataclass(frozen=True)
class Standing:
    """A constraint's result from its solve, with its rate on the rows that the page shows.

    `interval` is given for a user's table. The certify rows have the certificate's bound.
    """

    result: ConstraintResult
    observed: float | None
    is_share: bool
    interval: Interval | None

    @property
    def is_over(self) -> bool:
        return self.observed is not None and self.observed > self.result.max

    @property
    def is_contradicted(self) -> bool:
        """Whether the rows are over the limit by more than chance would explain."""
        return self.interval is not None and self.interval.low > self.result.max


@dataclass(frozen=True)
class Summary:
    """Counts of the shown rows. `wrong_alone` would be wrong if each got its likeliest class."""

    labels: int
    subsets: int
    rejects: int
    novel: int
    wrong: int
    wrong_alone: int
    standings: list[Standing]

    @property
    def rows(self) -> int:
        return self.labels + self.subsets + self.rejects

    @property
    def wrong_interval(self) -> Interval:
        return share_interval(self.wrong, self.rows)


def summarise(subject: Subject) -> Summary:
    rows, rule = subject.shown.with_new or subject.shown.rows, subject.rule
    answers = decide(rule, rows.scores)
    problem = compile_policy(subject.policy, subject.model.evidence)
    is_new = rows.labels == NEW_CLASS
    holds = answers.members[np.arange(len(is_new)), rows.labels] & ~is_new
    shared = None if is_new.any() else Trial(LabelledSample(problem, rows), rule)

    def standing(result: ConstraintResult, rate: Rate, stated: Constraint) -> Standing:
        if shared is None and len(rate.means) > 1:  # Each mean has stand-ins of its own.
            parts = [
                _trial(problem, rule, rows, mean).observed(Rate((mean,)).within(rate.scope))
                for mean in rate.means
            ]
            total = None if None in parts else sum(each or 0.0 for each in parts)
            return Standing(result, total, stated.is_share, None)
        trial = shared or _trial(problem, rule, rows, rate.means[0])
        interval = rate_interval(trial, rate) if subject.table else None
        return Standing(result, trial.observed(rate), stated.is_share, interval)

    return Summary(
        labels=int((answers.kind == LABEL).sum()),
        subsets=int((answers.kind == SUBSET).sum()),
        rejects=int((answers.kind == REJECT).sum()),
        novel=int(answers.novel.sum()),
        wrong=int((~holds & (answers.kind != REJECT)).sum()),
        wrong_alone=int((answers.probabilities.argmax(axis=1) != rows.labels).sum()),
        standings=_worst_first(
            list(
                map(standing, subject.result.constraints, problem.rates, problem.policy.constraints)
            )
        ),
    )


def _worst_first(standings: list[Standing]) -> list[Standing]:
    """The limits keep their order, and the segments of each go from the highest rate down."""
    if standings and standings[0].result.constraint is None:  # The policy names no segment.
        return standings
    return sorted(standings, key=lambda each: (each.result.constraint, -(each.observed or 0)))


def _trial(problem: Problem, rule: Rule, rows: HeldOut, mean: Mean) -> Trial:
    labels = with_stand_ins(rule.menu, mean, rule.choose(rows.scores), rows.labels)
    return Trial(LabelledSample(problem, replace(rows, labels=labels)), rule)
