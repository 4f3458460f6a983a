"""The monitor's tests for one rule, and how the false-alarm budget is split among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from demur.arrays import Floats, Ints
from demur.evaluation.losses import Losses, losses
from demur.model.scoring.scores import Scores
from demur.monitoring.readings import RateTest, Summand
from demur.monitoring.sequential import Floors, Stream
from demur.monitoring.signals import SIGNALS, Baseline, measure_baselines, signal_values
from demur.rules.problem.limits import Limit
from demur.rules.problem.problem import Problem
from demur.rules.rule.rule import Rule

# The chances of a false alarm, 5% in all: from the constraints' readings and their faults on
# record, from the tests of the signals and of the columns, and from certify rows that happened to
# give a signal too low a baseline.
CONSTRAINTS_ALPHA, RECORD_ALPHA = 0.024, 0.006
SIGNALS_ALPHA, COLUMNS_ALPHA, BASELINES_ALPHA = 0.009, 0.001, 0.01


class Check(NamedTuple):
    kind: Literal["constraint", "signal"]
    name: str


@dataclass(frozen=True)
class ScoredRows:
    """n decisions of a line, in order. `truths` are as `losses` takes them.

    The other fields are those of a `Stream`.
    """

    places: Ints
    truths: Ints
    scores: Scores
    start: int = 0
    chances: Floats | None = None
    floors: Floors | None = None

    def summand(self, mean: Losses) -> Summand:
        """A row of unknown class may be in any denominator, so it is in the stream."""
        span = mean.most - mean.least
        values = ((mean.values - mean.least) / (span or 1)).round(12).clip(0, 1)
        stream = Stream(values, self.places, self.start, self.chances, self.floors)
        return Summand(stream[mean.counts], mean.least, span)


class Watch:
    """Replays a rule on rows, whichever rule answered them at the time.

    limits    by name, those that are replayed
    running   those that are left to their accounts, since they move the rule
    recorded  of both kinds, those that a fault on record can break
    """

    def __init__(self, problem: Problem, rule: Rule) -> None:
        self._problem, self._rule = problem, rule
        self.limits: dict[str, Limit] = {}
        self.running: dict[str, Limit] = {}
        self.recorded: dict[str, Limit] = {}
        for constraint, rate in zip(problem.policy.constraints, problem.rates, strict=True):
            limit = Limit(constraint, rate, problem.menu, problem.cells)
            own = self.running if problem.policy.is_running(constraint) else self.limits
            own[limit.name] = limit
            if limit.needs_outcomes and len(rate.means) == 1:
                self.recorded[limit.name] = limit

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        """The signal `review` gives way to a limit on the same thing."""
        baselines = measure_baselines(self._problem, self._rule, BASELINES_ALPHA / len(SIGNALS))
        if any(
            each.rate in ("review", "workload") and not (each.of or each.per or each.where)
            for each in self._problem.policy.constraints
        ):
            del baselines["review"]
        return baselines

    def tests(
        self,
        audits: ScoredRows,
        decisions: ScoredRows,
        resume: Mapping[Check, int],
        ahead: ScoredRows | None = None,
    ) -> dict[Check, RateTest]:
        """Of every limit that is replayed, and every signal. See `RateTest` for the last two."""
        tests = self.limit_tests(audits, resume, need_outcomes=True, ahead=ahead)
        tests |= self.limit_tests(decisions, resume, need_outcomes=False)
        values = signal_values(self._rule, decisions.scores)
        for name, baseline in self.baselines.items():
            check, alpha = Check("signal", name), SIGNALS_ALPHA / len(self.baselines)
            summands = [Summand(Stream(values[name], decisions.places, decisions.start))]
            tests[check] = RateTest(summands, baseline.threshold, alpha, resume.get(check, 0))
        return tests

    def limit_tests(
        self,
        rows: ScoredRows,
        resume: Mapping[Check, int],
        *,
        need_outcomes: bool,
        ahead: ScoredRows | None = None,
    ) -> dict[Check, RateTest]:
        """On audits, the limits that depend on the true class. On any decisions, the others."""
        limits = [each for each in self.limits.values() if each.needs_outcomes == need_outcomes]
        if not limits:
            return {}
        summands, later = self._replay(limits, rows), self._replay(limits, ahead) if ahead else {}
        alpha, tests = CONSTRAINTS_ALPHA / len(self.limits), {}
        for limit in limits:
            check = Check("constraint", limit.name)
            tests[check] = RateTest(
                summands[limit], limit.max, alpha, resume.get(check, 0), later.get(limit, ())
            )
        return tests

    def _replay(self, limits: list[Limit], rows: ScoredRows) -> dict[Limit, list[Summand]]:
        _, answers = self._rule.menu.unfold(self._rule.choose(rows.scores))
        cells = self._problem.cells.of(rows.scores) if self._problem.cells else None
        return {
            limit: list(map(rows.summand, losses(limit, answers, rows.truths, cells)))
            for limit in limits
        }
