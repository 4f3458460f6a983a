"""The monitor against rates that are worked out from their definitions."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.monitoring.lines import Line, draw
from benchmarks.monitoring.simulation import delays, run_quietly, shifts
from benchmarks.promise import populations
from benchmarks.promise.scenarios import SCENARIOS
from benchmarks.promise.simulation import most_breaks
from demur.model.scoring.inputs import Scaler
from demur.monitoring.drift import estimate_mix, measure_movement
from demur.monitoring.watch import Check

INDEPENDENT = [scenario for scenario in SCENARIOS if "lots" not in scenario.name]


def limit_tests(line, cells):
    watch, rows = line.watch(line.population.draw(np.random.default_rng(1))), line.rows(cells)
    tests = watch.tests(rows, rows, {})
    return [tests[Check("constraint", name)] for name in watch.limits]


@pytest.mark.parametrize("scenario", INDEPENDENT, ids=lambda scenario: scenario.name)
def test_every_kind_of_rate_is_measured_and_its_breach_is_found(scenario):
    line = Line.solved(scenario.population(), scenario.policy).at_its_limits()
    cells, truth = draw(line.joint, 6000, np.random.default_rng(0)), line.rates(line.joint)
    sample = np.bincount(cells, minlength=line.joint.size).reshape(line.joint.shape)
    tests = limit_tests(line, cells)
    readings = [each.read() for each in tests]
    assert not any(each.breach for each in tests)
    assert [each.value for each in readings] == pytest.approx(line.rates(sample / len(cells)))
    for reading, rate in zip(readings, truth, strict=True):
        assert reading.interval[0] <= rate <= reading.interval[1]
    lower = {"signed terms": truth - 0.1, "set_size": (truth + 1) / 2}.get(scenario.name, truth / 3)
    broken = limit_tests(line.limited_to(lower), cells)
    assert all(each.breach and not each.read().is_sound for each in broken)


@pytest.mark.parametrize("lose_easy", [False, True])
def test_false_alarms_are_rare(lose_easy):
    quiet = run_quietly(shifts(2)[0], 60, 1000, lose_easy=lose_easy)
    assert max(quiet.alarmed, quiet.missed) <= most_breaks(60)


@pytest.mark.parametrize(("healthy", "within"), [(0, 500), (10_000, 1000)])
def test_a_doubled_error_is_found_in_time_through_changes_of_rule(healthy, within):
    assert np.median(delays(shifts(2), 21, healthy)) <= within


def test_a_baseline_from_lots_is_less_sure_than_one_from_as_many_rows():
    line = Line.solved(populations.in_lots(), {"constraints": []})
    lots = line.population.draw(np.random.default_rng(0))
    rows = replace(lots, certify=replace(lots.certify, lots=None))
    by_lot, by_row = (line.watch(each).baselines["novelty"] for each in (lots, rows))
    assert by_lot.value == pytest.approx(by_row.value)
    assert by_lot.threshold > by_row.threshold > by_row.value


def test_em_finds_a_mix_that_the_mean_posterior_misses():
    population, mix = populations.ordinary(), np.array([0.7, 0.2, 0.1, 0.0])
    shares = population.joint.sum(axis=0)
    points = draw(population.joint / shares * mix, 4000, np.random.default_rng(0)) // 4
    posterior = population.truth[points]
    assert estimate_mix(posterior, shares) == pytest.approx(mix, abs=0.02)
    assert np.abs(posterior.mean(axis=0) - mix).max() > 0.1


def test_movement_leaves_out_missing_values_and_tames_wild_ones():
    x = np.array([[12, np.nan, 0], [16, np.nan, 0], [np.nan, np.nan, 0], [np.nan, np.nan, 1e300]])
    moved = measure_movement(x, Scaler(np.array([10.0, 0, 0]), np.array([2.0, 1, 1])))
    np.testing.assert_allclose(moved.shift, [2, np.nan, 2.5])
    assert (moved.spread[0], moved.missing.tolist()) == (1, [0.5, 1, 0])
