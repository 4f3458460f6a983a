"""Estimates, bounds and samples from audits whose chances differ, against known rates."""

import numpy as np
import pytest

from demur.monitoring.paired import Losses, compare
from demur.monitoring.readings import Summand, read_rate
from demur.monitoring.sequential import Drawn, Stream
from demur.tables.exports.chances import Stretches

# Stretches of (parts, audit share, fault rate).
LINES = {
    "lowered, then worse": [(1000, 1, 0.03), (6000, 0.05, 0.3)],
    "held, then mended": [(4000, 0.05, 0.03), (500, 1, 0.4), (4000, 0.05, 0.03)],
    "a few parts seldom audited": [(3000, 0.5, 0.03), (60, 0.001, 1)],
}


def period_of(line):
    parts, shares, *_ = np.array(line, np.float64).T
    return Stretches(np.append(0, parts.cumsum()).astype(np.int64), shares, parts)


def audited(line, seed):
    """Whether each part is a fault, and the stream of the audits."""
    rng, period = np.random.default_rng(seed), period_of(line)
    chances, rates = np.repeat(np.array(line)[:, 1:], [each[0] for each in line], axis=0).T
    faults = (rng.random(len(rates)) < rates).astype(np.float64)
    places = np.flatnonzero(rng.random(len(rates)) < chances)
    return faults, Stream(faults[places], places, 0, Drawn(chances[places], period))


@pytest.mark.parametrize("line", LINES.values(), ids=list(LINES))
def test_the_monitor_and_the_shadow_cover_the_rate_of_all_parts(line):
    missed, widths = np.zeros(2), []
    for seed in range(30):
        faults, stream = audited(line, seed)
        reading, losses = read_rate([Summand(stream)], 1, 0.01), [Losses.of_share(stream.values)]
        paired = compare(losses, losses, stream.drawn.period.floor / stream.drawn.chances).first
        assert paired.value == pytest.approx(reading.value)
        missed += [
            not low <= faults.mean() <= up for low, up in (reading.interval, paired.interval)
        ]
        widths.append(np.ptp(reading.interval))
    assert missed[0] == 0 and missed[1] <= 3
    assert np.median(widths) < 0.2


def test_a_change_of_share_raises_no_alarm_and_hides_none():
    for seed in range(20):
        _, steady = audited([(2000, 1, 0.05), (4000, 0.05, 0.05), (500, 1, 0.05)], seed)
        assert read_rate([Summand(steady)], 0.05, 0.001).breach is None
        for line in LINES["lowered, then worse"], LINES["held, then mended"]:
            assert read_rate([Summand(audited(line, seed)[1])], 0.05, 0.024).breach.value > 0.05


def test_thinning_gives_every_part_the_same_chance():
    line = [(20_000, 1, 0), (40_000, 0.3, 0), (40_000, 0.1, 0)]
    stream = audited(line, 0)[1]
    sample = period_of(line).evened(may_start_late=True)
    kept = stream.places[sample.keeps(stream.places.tolist(), stream.drawn.chances)]
    assert np.bincount(kept // 20_000) == pytest.approx([2000] * 5, rel=0.08)


@pytest.mark.parametrize(
    ("line", "may_start_late", "ids", "floor"),
    [
        ([(500, 0.02)], True, range(500), 0.02),
        ([(5000, 1), (500, 0.02)], True, range(5500), 0.02),  # The latest parts always count,
        ([(5000, 1), (50, 0.02)], True, range(5000), 1),  # but for a sliver.
        ([(20_000, 0.02), (1000, 1)], True, range(21_000), 0.02),
        ([(1000, 0.02), (2000, 1)], True, range(1000, 3000), 1),
        ([(1000, 0.02), (2000, 1)], False, range(3000), 0.02),
        ([(10, 0.02), (2000, 1)], False, range(10, 2010), 1),
        ([(90, 0), (100, 0.5), (90, 0), (100, 0.5), (90, 0)], True, range(90, 380), 0.5),
    ],
)
def test_the_span_that_is_sampled(line, may_start_late, ids, floor):
    sample = period_of(line).evened(may_start_late=may_start_late)
    assert (sample.ids, sample.floor) == (ids, floor)
