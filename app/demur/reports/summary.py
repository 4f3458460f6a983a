"""The head of the report: what becomes of the rows, and how each limit fares."""

from dataclasses import dataclass

from demur.reports.intervals import Interval, rate_interval, share_interval
from demur.reports.subject import Subject
from demur.rules.certify.trial import LabelledSample, Trial
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import ConstraintResult
from demur.rules.rule.menu import LABEL, REJECT, SUBSET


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
    def wrong_interval(self) -> Interval:
        return share_interval(self.wrong, self.labels + self.subsets + self.rejects)


def summarise(subject: Subject) -> Summary:
    answers, rows = subject.answers, subject.shown.rows
    problem = compile_policy(subject.policy, subject.model.evidence)
    trial = Trial(LabelledSample(problem, rows), subject.rule)
    return Summary(
        labels=int((answers.kind == LABEL).sum()),
        subsets=int((answers.kind == SUBSET).sum()),
        rejects=int((answers.kind == REJECT).sum()),
        novel=int(answers.novel.sum()),
        wrong=int(subject.wrong.sum()),
        wrong_alone=int((answers.probabilities.argmax(axis=1) != rows.labels).sum()),
        standings=[
            Standing(
                result,
                trial.observed(rate),
                rate.is_share,
                rate_interval(trial, rate) if subject.table else None,
            )
            for result, rate in zip(subject.result.constraints, problem.rates, strict=True)
        ],
    )
