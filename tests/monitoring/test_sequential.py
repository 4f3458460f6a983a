from itertools import product

import numpy as np
import pytest

from demur.monitoring import sequential
from demur.monitoring.readings import RateTest, Summand, find_breach
from demur.monitoring.sequential import Portfolio, Stream, interval


def stream(values, places=None):
    values = np.asarray(values, dtype=float)
    return Stream(values, np.arange(len(values)) if places is None else np.asarray(places))


def log_wealth(rows, mean):
    return Portfolio.against(rows, mean).log_wealth()


def flips(*runs, seed=0):
    rng = np.random.default_rng(seed)
    return stream(np.concatenate([rng.random(rows) < chance for rows, chance in runs]))


def test_the_wealth_is_that_of_every_bet_played_out():
    rng = np.random.default_rng(0)
    rows = stream(rng.random(25), rng.integers(1, 90, 25).cumsum())
    stakes, bets, expected = sequential._STAKES, np.zeros((0, len(sequential._STAKES))), []
    for value, endowment in zip(rows.values, rows.endowments(), strict=True):
        bets = np.vstack([bets, np.full(len(stakes), endowment / len(stakes))])
        bets *= 1 - stakes + stakes * value / 0.3
        expected.append(bets.sum())
    np.testing.assert_allclose(np.exp(log_wealth(rows, 0.3)), expected)


def test_at_the_limit_the_expected_wealth_is_what_was_put_in():
    places, mean = [0, 3, 50, 51, 900, 10**6, 10**12], 0.2
    expected = sum(
        np.prod(np.where(values, mean, 1 - mean))
        * np.exp(log_wealth(stream(values, places), mean)[-1])
        for values in product([0, 1], repeat=len(places))
    )
    assert expected == pytest.approx(stream([0] * 7, places).endowments().sum())
    assert 0.9 < expected <= 1


def test_dropping_old_rows_or_hiding_values_never_adds_wealth():
    rows = flips((400, 0.2))
    whole = log_wealth(rows, 0.1)
    assert (log_wealth(rows.since(150), 0.1) <= whole[150:] + 1e-9).all()
    hidden = np.where(np.arange(400) % 3, rows.values, np.nan)
    assert (log_wealth(stream(hidden), 0.1) <= whole + 1e-9).all()


def test_one_late_reading_finds_what_a_reading_after_every_row_does():
    rows = flips((300, 0.02), (150, 0.3), (1500, 0.0))
    breach = find_breach([Summand(rows)], 0.05, 0.03)
    first = next(
        n for n in range(1, 600) if find_breach([Summand(stream(rows.values[:n]))], 0.05, 0.03)
    )
    assert breach.last == first - 1
    assert 250 < breach.first < 330 and breach.value > 0.15


def test_the_interval_holds_at_every_reading():
    missed = 0
    for seed in range(40):
        values = flips((600, 0.1), seed=seed).values
        bounds = [interval(stream(values[:n]), 0.05) for n in range(15, 601, 65)]
        missed += any(not low <= 0.1 <= high for low, high in bounds)
        assert bounds[-1][1] - bounds[-1][0] < 0.11
    assert missed <= 2


def test_a_limit_of_zero_is_broken_by_one_fault_and_never_shown_kept():
    clean = RateTest([Summand(stream([0] * 5000))], 0, 0.03)
    assert not clean.breach and not clean.read().is_sound
    assert RateTest([Summand(stream([0] * 5000 + [1]))], 0, 0.03).breach
