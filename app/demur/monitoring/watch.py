"""The monitor's tests for one rule, and how the false-alarm budget is split among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.scores import Scores
from demur.monitoring.readings import Reading, Summand, read_rate
from demur.monitoring.sequential import Stream
from demur.monitoring.signals import SIGNALS, Baseline, measure_baselines, signal_values
from demur.rules.policy.constraint import Constraint
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Rate
from demur.rules.rule.menu import Choice
from demur.rules.rule.rule import Rule

UNKNOWN = -1
# The chances of a false alarm, 5% in all: from the constraints, from the signals' tests, and from
# certify rows that happened to give a signal too low a baseline.
CONSTRAINTS_ALPHA, SIGNALS_ALPHA, BASELINES_ALPHA = 0.03, 0.01, 0.01

_BLIND_RATES = ("subset", "reject", "review", "set_size")


class Check(NamedTuple):
    kind: Literal["constraint", "signal"]
    name: str


@dataclass(frozen=True)
class Rows:
    """Decisions of a line, in order.

    places  (n,) how many decisions the model had made before each
    labels  (n,) the true classes, or UNKNOWN for an audit that was never answered
    scores  of the rows whose label is not UNKNOWN
    start   the first place covered: no row after it is left out
    """

    places: Ints
    labels: Ints
    scores: Scores
    start: int = 0


class Watch:
    """Replays a rule on rows, whichever rule answered them at the time.

    Rates are those of the line as it runs: `priors` say what its class mix is thought to be, and
    do not reweight it.
    """

    def __init__(self, problem: Problem, rule: Rule) -> None:
        self._problem, self._rule = problem, rule
        constraints = problem.policy.constraints
        self.needs_outcomes = {str(each.name): not _is_blind(each) for each in constraints}
        is_limited = any(each.rate == "review" and _is_blind(each) for each in constraints)
        self.baselines: dict[str, Baseline] = {
            name: baseline
            for name, baseline in measure_baselines(
                problem, rule, BASELINES_ALPHA / len(SIGNALS)
            ).items()
            if not (name == "review" and is_limited)
        }

    def read_audits(self, audits: Rows, resume: Mapping[Check, int]) -> dict[Check, Reading]:
        """The constraints that depend on the true class. `resume` is where each test starts."""
        return self._read_constraints(audits, resume, need_outcomes=True)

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
        problem, choice, readings = self._problem, self._rule.choose(rows.scores), {}
        for name, rate, limit in zip(problem.names, problem.rates, problem.limits, strict=True):
            if self.needs_outcomes[name] == need_outcomes:
                check, alpha = Check("constraint", name), CONSTRAINTS_ALPHA / len(problem.rates)
                summands = self._summands(rate, choice, rows)
                readings[check] = read_rate(summands, float(limit), alpha, resume.get(check, 0))
        return readings

    def _summands(self, rate: Rate, choice: Choice, rows: Rows) -> list[Summand]:
        """A row of unknown class may be in any denominator, so it is in every stream."""
        menu, is_known = self._rule.menu, rows.labels != UNKNOWN
        labels, summands = rows.labels[is_known], []
        for mean in rate.means:
            counts = mean.among[labels]
            if rate.per is not None:
                counts = counts & (menu.losses(rate.per.charges, choice, labels) > 0.5)
            lowest, highest = menu.extremes(mean.charges)
            bottom = float(lowest[mean.among].min())
            span = float(highest[mean.among].max()) - bottom
            values: Floats = np.full(len(is_known), np.nan)
            values[is_known] = (menu.losses(mean.charges, choice, labels) - bottom) / (span or 1)
            kept = ~is_known
            kept[is_known] = counts
            stream = Stream(values[kept].round(12).clip(0, 1), rows.places[kept], rows.start)
            summands.append(Summand(stream, bottom, span))
        return summands


def _is_blind(constraint: Constraint) -> bool:
    """Whether a row's loss depends on its answer alone, and not on its true class."""
    if constraint.matrix is not None:
        return all(min(option) == max(option) for option in constraint.matrix)
    rates = constraint.terms or (constraint,)
    return all(each.rate in _BLIND_RATES and each.of is None for each in rates)
