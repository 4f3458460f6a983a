"""The head of the report: what becomes of the rows, and how each limit fares."""

from dataclasses import dataclass

from demur.reports.subject import Subject
from demur.rules.certify.trial import LabelledSample, Trial
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import ConstraintResult
from demur.rules.rule.menu import LABEL, REJECT, SUBSET


@dataclass(frozen=True)
class Standing:
    """A constraint's result from its solve, with its rate on the rows that the page shows."""

    result: ConstraintResult
    observed: float | None
    is_share: bool

    @property
    def is_over(self) -> bool:
        return self.observed is not None and self.observed > self.result.max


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
            Standing(result, trial.observed(rate), rate.is_share)
            for result, rate in zip(subject.result.constraints, problem.rates, strict=True)
        ],
    )
