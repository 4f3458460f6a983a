"""Runs of the monitor on simulated lines.

A reading finds every alarm that a reading after any earlier row would have found, and says at
which row. So one at the end of a run stands for a reading after every outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.monitoring.lines import Line, draw
from benchmarks.promise import populations
from demur.arrays import Floats
from demur.monitoring.watch import Check

ERROR = Check("constraint", "error")
LIMIT = 0.05
REVISION_ROWS = 100


@dataclass(frozen=True)
class QuietRuns:
    """How many runs had an alarm, and how many ended with an interval that missed its rate."""

    alarmed: int
    missed: int


def run_quietly(line: Line, runs: int, rows: int, *, lose_easy: bool = False) -> QuietRuns:
    """With every rate at its limit. `lose_easy` leaves a third of the right answers unanswered."""
    line, alarmed, missed = line.at_its_limits(), 0, 0
    is_right = line.answers.members.ravel()
    for run in range(runs):
        rng = np.random.default_rng(run)
        watch, cells = line.watch(line.population.draw(rng)), draw(line.joint, rows, rng)
        lost = np.flatnonzero(is_right[cells] & (rng.random(rows) < 1 / 3)) if lose_easy else None
        tests = watch.tests(line.rows(cells, unanswered=lost), line.rows(cells), {})
        alarmed += any(test.breach for test in tests.values())
        first = tests[Check("constraint", next(iter(watch.limits)))].read()
        missed += not first.interval[0] <= first.limit <= first.interval[1]
    return QuietRuns(alarmed, missed)


@cache
def shifts(count: int) -> tuple[Line, ...]:
    """Different rules for one line, whose true errors are all a little under the limit."""
    population = populations.ordinary()
    policies = (
        {
            "constraints": [{"rate": "error", "max": 0.03}],
            "costs": {"extra_class": float(cost)},
            "novelty": float(0.005 + 0.01 * (index % 3)),
        }
        for index, cost in enumerate(np.linspace(0.5, 0.2, count))
    )
    return tuple(Line.solved(population, each).limited_to(np.array([LIMIT])) for each in policies)


def run_through_revisions(lines: Sequence[Line], runs: int, rows: int) -> int:
    """How many runs have an alarm, if the rules take turns, each with its rate at its limit."""
    lines, alarmed = [line.at_its_limits() for line in lines], 0
    periods = rows // REVISION_ROWS
    for run in range(runs):
        rng = np.random.default_rng(run)
        evidence, cells = lines[0].population.draw(rng), draw(lines[0].joint, rows, rng)
        for period in range(max(0, periods - len(lines)), periods):  # Each rule's last turn.
            line = lines[period % len(lines)]
            watch, seen = line.watch(evidence), line.rows(cells[: (period + 1) * REVISION_ROWS])
            if any(test.breach for test in watch.tests(seen, seen, {}).values()):
                alarmed += 1
                break
    return alarmed


def delays(
    lines: Sequence[Line], runs: int, healthy: int, audit: float = 1.0, horizon: int = 2000
) -> Floats:
    """The audits from a doubling of the error to its alarm, in each run; inf past the `horizon`.

    The rules take turns, one for each 100 audits. Rows that a worker's window would have dropped
    by the horizon are left out from the start, which can only delay the alarm.
    """
    broken = lines[0].with_error(2 * LIMIT)
    evidence = lines[0].population.draw(np.random.default_rng(0))
    watches = [line.watch(evidence) for line in lines]
    dropped = max(0, healthy + horizon - 10_000)
    found = np.full(runs, np.inf)
    for run in range(runs):
        rng = np.random.default_rng(run)
        cells = np.append(draw(lines[0].joint, healthy, rng), draw(broken, horizon, rng))
        places = rng.geometric(audit, len(cells)).cumsum() - 1
        rows = lines[0].rows(cells[dropped:], places[dropped:])
        rows = replace(rows, start=int(places[dropped]) if dropped else 0)
        audits = np.arange(healthy, len(cells))
        in_turn = audits // REVISION_ROWS % len(lines)
        for turn, watch in enumerate(watches):
            if breach := watch.limit_tests(rows, {}, need_outcomes=True)[ERROR].breach:
                alarming = audits[(places[audits] >= breach.last) & (in_turn == turn)]
                found[run] = min(found[run], alarming.min(initial=2**62) - healthy + 1)
    return np.where(found <= horizon, found, np.inf)
