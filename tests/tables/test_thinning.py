"""An even sample of audits whose chances differ."""

import numpy as np
import pytest

from demur.tables.exports.chances import thin_audits


def thinned(chances, may_start_late=True):
    audited = np.random.default_rng(0).random(len(chances)) < chances
    return thin_audits(np.arange(len(chances)), chances, audited, may_start_late=may_start_late)


def in_stretches(line):
    """From pairs of (parts, chance)."""
    parts, chances = zip(*line, strict=True)
    return np.repeat(np.array(chances, np.float64), parts)


def test_thinning_gives_every_part_the_same_chance():
    kept = thinned(in_stretches([(20_000, 1), (40_000, 0.3), (40_000, 0.1)])).kept
    assert kept.reshape(5, -1).sum(axis=1) == pytest.approx([2000] * 5, rel=0.08)


def test_parts_with_a_low_chance_of_their_own_are_never_left_out():
    kinds = np.random.default_rng(1).choice(3, 100_000, p=[0.1, 0.3, 0.6])
    sample = thinned(np.array([0.05, 0.2, 1])[kinds])
    assert sample.floor == 0.05 and len(sample.ids) == len(kinds)
    assert np.bincount(kinds, sample.kept) / np.bincount(kinds) == pytest.approx(
        [0.05] * 3, rel=0.1
    )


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
    sample = thinned(in_stretches(line), may_start_late)
    assert (sample.ids, sample.floor) == (ids, floor)


def test_parts_that_are_left_out_are_named_though_none_was_drawn():
    [note] = thinned(in_stretches([(1000, 1e-9), (2000, 1)])).notes("")
    assert "decisions 1000 to 2999" in note and "2,000 of 2,000" in note
    assert thinned(np.full(100, 0.5)).notes("") == []
