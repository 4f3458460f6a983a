"""The monitor's tests for one rule, and how the false-alarm budget is split among them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.scoring.scores import Scores
from demur.monitoring.readings import (
    Breach,
    Reading,
    Summand,
    find_contradiction,
    look_ahead,
    read_rate,
)
from demur.monitoring.sequential import Drawn, Stream
from demur.monitoring.signals import SIGNALS, Baseline, measure_baselines, signal_values
from demur.rules.policy.constraint import Constraint
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Rate
from demur.rules.problem.stand_ins import with_stand_ins
from demur.rules.rule.menu import Choice
from demur.rules.rule.rule import Rule

UNKNOWN = -1
# The chances of a false alarm, 5% in all: from the constraints' readings and their faults on
# record, from the tests of the signals and of the columns, and from certify rows that happened to
# give a signal too low a baseline.
CONSTRAINTS_ALPHA, RECORD_ALPHA = 0.024, 0.006
SIGNALS_ALPHA, COLUMNS_ALPHA, BASELINES_ALPHA = 0.009, 0.001, 0.01

_BLIND_RATES = ("subset", "reject", "review", "set_size", "workload")


class Check(NamedTuple):
    kind: Literal["constraint", "signal"]
    name: str


@dataclass(frozen=True)
class Rows:
    """Decisions of a line, in order.

    places  (n,) how many decisions the model had made before each
    labels  (n,) the true classes or NEW_CLASS, or UNKNOWN for an audit that was never answered
    scores  of the rows whose label is not UNKNOWN
    start   the first place covered: no row after it is left out
    drawn   for audits, unless every part since then had the same chance
    """

    places: Ints
    labels: Ints
    scores: Scores
    start: int = 0
    drawn: Drawn | None = None


class Watch:
    """Replays a rule on rows, whichever rule answered them at the time.

    Rates are those of the line as it runs: `priors` say what its class mix is thought to be, and
    do not reweight it. Running limits are left to their accounts.
    """

    def __init__(self, problem: Problem, rule: Rule) -> None:
        self._problem, self._rule = problem, rule
        policy = problem.policy
        constraints = [each for each in policy.constraints if not policy.is_running(each)]
        self.needs_outcomes = {str(each.name): not needs_no_outcome(each) for each in constraints}
        self._alpha = CONSTRAINTS_ALPHA / max(1, len(constraints))

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        constraints = self._problem.policy.constraints
        is_limited = any(
            each.rate in ("review", "workload")
            and needs_no_outcome(each)
            and not (each.per or each.where)
            for each in constraints
        )
        baselines = measure_baselines(self._problem, self._rule, BASELINES_ALPHA / len(SIGNALS))
        return {
            name: each for name, each in baselines.items() if name != "review" or not is_limited
        }

    def read_audits(
        self, audits: Rows, resume: Mapping[Check, int], ahead: Rows | None = None
    ) -> dict[Check, Reading]:
        """The constraints that depend on the true class. `resume` is where each test starts.

        If `audits` stop at one that is awaited, `ahead` holds the latest ones, answered or not.
        """
        readings = self._read_constraints(audits, resume, need_outcomes=True)
        for check, summands, _ in self._constraints(ahead, need_outcomes=True) if ahead else ():
            start = resume.get(check, 0)
            readings[check] = look_ahead(readings[check], summands, self._alpha, start)
        return readings

    def contradictions(
        self, rows: Rows, resume: Mapping[Check, int], *, need_outcomes: bool
    ) -> dict[str, Breach]:
        """By name, the limits that these rows show the rule to break."""
        found = {
            check.name: find_contradiction(summands, limit, self._alpha, resume.get(check, 0))
            for check, summands, limit in self._constraints(rows, need_outcomes=need_outcomes)
        }
        return {name: breach for name, breach in found.items() if breach}

    def read_decisions(self, rows: Rows, resume: Mapping[Check, int]) -> dict[Check, Reading]:
        """The other constraints, and the signals. Any labels but UNKNOWN will do."""
        readings = self._read_constraints(rows, resume, need_outcomes=False)
        values = signal_values(self._rule, rows.scores)
        for name, baseline in self.baselines.items():
            check, summand = (
                Check("signal", name),
                Summand(Stream(values[name], rows.places, rows.start)),
            )
            alpha = SIGNALS_ALPHA / len(self.baselines)
            readings[check] = read_rate([summand], baseline.threshold, alpha, resume.get(check, 0))
        return readings

    def _read_constraints(
        self, rows: Rows, resume: Mapping[Check, int], *, need_outcomes: bool
    ) -> dict[Check, Reading]:
        return {
            check: read_rate(summands, limit, self._alpha, resume.get(check, 0))
            for check, summands, limit in self._constraints(rows, need_outcomes=need_outcomes)
        }

    def _constraints(
        self, rows: Rows, *, need_outcomes: bool
    ) -> Iterator[tuple[Check, list[Summand], float]]:
        problem, choice = self._problem, self._rule.choose(rows.scores)
        for name, rate, limit in zip(problem.names, problem.rates, problem.limits, strict=True):
            if self.needs_outcomes.get(name) == need_outcomes:
                yield Check("constraint", name), self._summands(rate, choice, rows), float(limit)

    def _summands(self, rate: Rate, choice: Choice, rows: Rows) -> list[Summand]:
        """A row of unknown class may be in any denominator, so it is in every stream."""
        menu, is_known = self._rule.menu, rows.labels != UNKNOWN
        summands = []
        for mean in rate.means:
            labels = with_stand_ins(menu, mean, choice, rows.labels[is_known])
            counts = mean.among[labels] & self._problem.inside(rate, rows.scores)
            if rate.per is not None:
                counts = counts & (menu.losses(rate.per.charges, choice, labels) > 0.5)
            lowest, highest = menu.extremes(mean.charges)
            bottom = float(lowest[mean.among].min())
            span = float(highest[mean.among].max()) - bottom
            values: Floats = np.full(len(is_known), np.nan)
            values[is_known] = (menu.losses(mean.charges, choice, labels) - bottom) / (span or 1)
            kept = ~is_known
            kept[is_known] = counts
            drawn = rows.drawn and rows.drawn.take(kept)
            stream = Stream(values[kept].round(12).clip(0, 1), rows.places[kept], rows.start, drawn)
            summands.append(Summand(stream, bottom, span))
        return summands


def needs_no_outcome(constraint: Constraint) -> bool:
    """Whether a row's loss depends on its answer alone, and not on its true class."""
    if constraint.matrix is not None:
        return all(min(option) == max(option) for option in constraint.matrix)
    rates = constraint.terms or (constraint,)
    return all(each.rate in _BLIND_RATES and each.of is None for each in rates)
