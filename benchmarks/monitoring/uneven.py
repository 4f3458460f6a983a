"""Lines whose parts have different chances of an audit, read as the monitor reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats
from demur.monitoring.readings import RateTest, Summand
from demur.monitoring.sequential import Floors, Stream
from demur.monitoring.watch import CONSTRAINTS_ALPHA

LIMIT = 0.05
HARD = 0.1  # The share of the parts that are hard. The others are easy.
LOOKS = 4


class Stretch(NamedTuple):
    """So many parts, with the `chances` of an audit and the fault `rates` of easy and hard ones.

    Each part's chance is then multiplied by a factor of its own, from 1 to `spread`.
    """

    parts: int
    chances: tuple[float, float]
    rates: tuple[float, float] = (0.02, 0.32)
    spread: float = 1.0


PLANS = {
    "even, 2%": [Stretch(60_000, (0.02, 0.02))],
    "50%, then 2%, then all, then 2%": [
        Stretch(parts, (share, share))
        for parts, share in ((2_000, 0.5), (30_000, 0.02), (1_000, 1.0), (30_000, 0.02))
    ],
    "hard parts 50%, easy ones 2%": [Stretch(60_000, (0.02, 0.5))],
    "hard parts 2%, easy ones 10%": [Stretch(60_000, (0.1, 0.02))],
    "each part its own, 2% to 60%": [Stretch(60_000, (0.02, 0.2), spread=3)],
}
"""Lines that are exactly at the limit."""
DOUBLED = {"hard": (0.02, 0.82), "easy": (0.02 + LIMIT / (1 - HARD), 0.32)}
"""The fault rates at twice the limit, by the parts that have gone wrong."""


@dataclass(frozen=True)
class QuietLines:
    """How many runs had an alarm, would have had one with no weights, and had a wrong interval."""

    alarmed: int
    alarmed_unweighted: int
    missed: int
    median_width: float


def play(plan: Sequence[Stretch], seed: int) -> tuple[Floats, Stream]:
    """Whether each part is a fault, and the stream of the audits."""
    rng, faults, chances = np.random.default_rng(seed), [], []
    for parts, by_kind, rates, spread in plan:
        kind = (rng.random(parts) < HARD).astype(np.int64)
        faults.append(rng.random(parts) < np.take(rates, kind))
        chances.append(np.take(by_kind, kind) * rng.uniform(1, spread, parts))
    values, chance = np.concatenate(faults).astype(np.float64), np.concatenate(chances)
    places = np.flatnonzero(rng.random(len(chance)) < chance)
    edges = np.cumsum([0, *(each.parts for each in plan)])
    floors = Floors(edges, np.array([min(each.chances) for each in plan]))
    return values, Stream(values[places], places, 0, chance[places], floors)


def against_limit(stream: Stream) -> RateTest:
    return RateTest([Summand(stream)], LIMIT, CONSTRAINTS_ALPHA)


def run_at_limit(plan: Sequence[Stretch], runs: int) -> QuietLines:
    """The interval is read LOOKS times in each run, and is wrong if any of those misses."""
    alarmed = unweighted = missed = 0
    widths = []
    for run in range(runs):
        values, stream = play(plan, run)
        alarmed += bool(against_limit(stream).breach)
        unweighted += bool(against_limit(Stream(stream.values, stream.places)).breach)
        stops = np.linspace(0, len(values), LOOKS + 1)[1:].astype(int)
        intervals = [against_limit(_until(stream, stop)).read().interval for stop in stops]
        missed += not all(low <= LIMIT <= high for low, high in intervals)
        widths.append(intervals[-1][1] - intervals[-1][0])
    return QuietLines(alarmed, unweighted, missed, float(np.median(widths)))


def parts_to_alarm(plan: Sequence[Stretch], rates: tuple[float, float], runs: int) -> Floats:
    """From a change to these fault rates after the plan's end; inf if 100,000 raise no alarm."""
    healthy, found = sum(each.parts for each in plan), np.full(runs, np.inf)
    for run in range(runs):
        _, stream = play([*plan, plan[-1]._replace(parts=100_000, rates=rates)], run)
        if breach := against_limit(stream).breach:
            found[run] = breach.last - healthy
    return found


def _until(stream: Stream, stop: int) -> Stream:
    assert stream.floors
    floors = replace(stream.floors, edges=np.minimum(stream.floors.edges, stop))
    return replace(stream[stream.places < stop], floors=floors)
