"""The holds beside the rule, with no service."""

import numpy as np
import pytest

from demur.deciding.retests import Retests
from demur.deciding.stuck import GaugeWatch
from demur.in_process import Model
from demur.model.repeats import WINDOW, Repeats, bound_repeats, count_repeats, empty_window, keys_of
from tests.inspection import parts

RNG = np.random.default_rng


def flagged(table, line, labels=None):
    """The share of the line's values that are held, for one column beside a sound one."""

    def keys(values):
        x = np.column_stack([values, RNG(len(values)).random(len(values))])
        return keys_of(x, np.arange(2), 0)

    labels = np.zeros(len(table), int) if labels is None else labels
    found = keys(line)
    counts = count_repeats(empty_window(len(found)), found)
    return len(set(Repeats.of_table(keys(table), labels).exceeded(found, counts)[1])) / len(line)


def test_the_counts_are_those_of_a_plain_loop_in_any_batches():
    values = RNG(0).integers(0, 9, 500).astype(float)
    values[::7] = np.nan
    plain = [sum(values[max(0, i - WINDOW + 1) : i + 1] == values[i]) for i in range(500)]
    keys = keys_of(values[:, None], np.arange(1), 0)
    assert count_repeats(empty_window(3), keys)[-1].tolist() == plain
    assert count_repeats(keys[:, -WINDOW:-1], keys[:, -1:])[-1].tolist() == plain[-1:]


@pytest.mark.parametrize("parts", [1, 2, WINDOW, WINDOW + 2, 900])
def test_the_bound_is_never_below_the_count_and_clears_distinct_values(parts):
    shape = parts + WINDOW - 1, 4
    x = np.floor(RNG(parts).random(shape) * [1, 3, 40, 1e9])
    x[::7, 1] = np.nan
    before, keys = np.split(keys_of(x, np.arange(4), 0), [WINDOW - 1], axis=1)
    bounds = bound_repeats(before, keys)
    assert (bounds >= count_repeats(before, keys)).all()
    assert bounds[-1].max() < 20


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=n).round(1),
        lambda rng, n: np.maximum(rng.normal(size=n), 0),
        lambda rng, n: np.repeat(rng.normal(size=n // 100), 100),
        lambda rng, n: np.where(rng.random(n) < 0.6, np.nan, rng.normal(size=n)),
    ],
    ids=["rounded", "often zero", "one value a lot", "often missing"],
)
def test_ties_that_the_table_has_are_ordinary(draw):
    assert flagged(draw(RNG(1), 2000), draw(RNG(2), 20_000)) == 0


def test_a_column_that_is_often_zero_or_coarse_can_still_stick():
    often_zero, coarse = np.maximum(RNG(1).normal(size=2000), 0), RNG(1).normal(size=2000).round(1)
    assert flagged(often_zero, np.full(1000, 0.731)) > 0.95
    assert flagged(coarse, np.full(1000, 0.3)) > 0.8


def test_a_line_may_have_another_class_mix_than_its_table():
    labels = RNG(1).integers(0, 20, 4000)
    assert flagged(np.where(labels, RNG(2).random(4000), 1.0), np.ones(1000), labels) == 0


@pytest.mark.parametrize("size", [17, 150, 900])
def test_a_part_is_found_stuck_whatever_its_batch(model, size):
    x = RNG(0).normal(size=(900, 2))
    x[100:400:3, 0], x[500:531, 1], x[700:730], x[::11, 1] = 0.7, 0.2, 1.5, np.nan

    def found(size):
        watch, stuck = GaugeWatch(model), {}
        for start in range(0, len(x), size):
            keys = watch.keys(x[start : start + size])
            stuck |= {start + row: each for row, each in watch.find(keys, ()).items()}
            watch.remember(keys)
        return stuck

    assert found(size) == found(1)
    assert {each.name for each in found(size).values()} >= {"x1", "reading"}


def test_where_no_class_is_named_as_good_a_part_may_only_keep_its_class():
    def holds(*labels):
        retests = Retests(["a", "b"])
        made = [
            {"label": each, "hold": False, "rejected": False, "warnings": []} for each in labels
        ]
        return [retests.check("p", number, each) for number, each in enumerate(made)]

    assert holds("a", "a", "b", "a") == [False, False, True, True]


def test_a_table_is_held_as_the_service_would_hold_it(model):
    rule = Model(model).solve({"constraints": []})
    table = parts(60, seed=1).drop(columns="label")
    assert (rule.decide(table.assign(x1=-1.0, x2=0.25))["reason"] == "stuck").sum() == 40
    first = rule.decide(table)
    again = rule.decide(table.assign(ref="one"))
    changed = (first["label"] != first["label"].iloc[0]).argmax()
    assert again["hold"].tolist() == [False] * changed + [True] * (60 - changed)
