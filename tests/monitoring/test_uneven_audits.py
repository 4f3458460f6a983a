"""Alarms and intervals from audits whose chances differ, against known rates."""

import numpy as np
import pytest

from benchmarks.monitoring.uneven import (
    DOUBLED,
    LIMIT,
    PLANS,
    Stretch,
    against_limit,
    parts_to_alarm,
    play,
    run_at_limit,
)
from demur.evaluation.estimates import estimate_rate
from demur.evaluation.losses import Losses
from demur.monitoring.readings import RateTest, Summand
from demur.monitoring.sequential import Portfolio, Stream

EVEN, _, AIMED, AIMED_AWAY, _ = PLANS.values()


def in_time(*stretches):
    """From (parts, audit share, fault rate)."""
    return [Stretch(parts, (share,) * 2, (rate,) * 2) for parts, share, rate in stretches]


LINES = {
    "lowered, then worse": in_time((1000, 1, 0.03), (6000, 0.05, 0.3)),
    "held, then mended": in_time((4000, 0.05, 0.03), (500, 1, 0.4), (4000, 0.05, 0.03)),
    "a few parts seldom audited": in_time((3000, 0.5, 0.03), (60, 0.001, 1)),
}


@pytest.mark.parametrize("line", LINES.values(), ids=list(LINES))
def test_the_monitor_and_the_shadow_cover_the_rate_of_all_parts(line):
    missed, widths = np.zeros(2), []
    for seed in range(30):
        faults, stream = play(line, seed)
        reading, floor = against_limit(stream).read(), stream.floors.values.min()
        estimate = estimate_rate([Losses.of_share(stream.values)], stream.chances, floor)
        assert estimate.value == pytest.approx(reading.value)
        missed += [
            not low <= faults.mean() <= up for low, up in (reading.interval, estimate.interval)
        ]
        widths.append(np.ptp(reading.interval))
    assert missed[0] == 0 and missed[1] <= 3
    assert np.median(widths) < 0.2


def test_a_change_of_share_raises_no_alarm_and_hides_none():
    for seed in range(20):
        _, steady = play(in_time((2000, 1, 0.05), (4000, 0.05, 0.05), (500, 1, 0.05)), seed)
        assert RateTest([Summand(steady)], 0.05, 0.001).breach is None
        for line in LINES["lowered, then worse"], LINES["held, then mended"]:
            assert against_limit(play(line, seed)[1]).breach.value > 0.05


def test_chances_that_change_only_in_time_cost_an_alarm_nothing():
    _, stream = play(LINES["held, then mended"], 0)
    unweighted = Stream(stream.values, stream.places)
    wealths = (Portfolio.against(each, LIMIT).log_wealth() for each in (stream, unweighted))
    np.testing.assert_allclose(*wealths, atol=1e-9)


@pytest.mark.parametrize("name", list(PLANS)[2:])
def test_chances_that_go_with_the_faults_raise_no_false_alarm(name):
    plan = [each._replace(parts=10_000) for each in PLANS[name]]
    quiet = run_at_limit(plan, 20)
    assert max(quiet.alarmed, quiet.missed) <= 1 and quiet.median_width < 0.12
    assert quiet.alarmed_unweighted == (0 if PLANS[name] is AIMED_AWAY else 20)


def test_faults_that_hide_where_audits_are_rare_are_found_and_aimed_audits_find_them_sooner():
    def delay(plan):
        return np.median(parts_to_alarm([plan[0]._replace(parts=5000)], DOUBLED["hard"], 9))

    assert delay(AIMED) < delay(EVEN) / 2
    assert delay(AIMED_AWAY) < 1.5 * delay(EVEN) < np.inf
    _, hidden = play([AIMED_AWAY[0]._replace(rates=DOUBLED["hard"])], 0)
    assert hidden.values.mean() < LIMIT < against_limit(hidden).contradiction().value
