"""A line that has screened comes back once it is healthy, and only then."""

import numpy as np
import pytest

from benchmarks.running.line import Line
from benchmarks.running.scenarios import policy, supply
from demur.rules.rule.menu import SUBSET

LOT = 100
ESCAPES = {"rate": "confusion", "class": "a", "as": "b"}


def flawless(share_of_a):
    """Parts that are what they look like, with so many of the first class."""
    looks = supply().population.posterior.argmax(axis=1)
    odds = np.where(
        looks == 0, share_of_a / np.mean(looks == 0), (1 - share_of_a) / np.mean(looks > 0)
    )

    def draw(rng):
        points = rng.choice(len(looks), LOT, p=odds / odds.sum())
        return points, looks[points]

    return draw


def wrong(rng):
    return supply().draw(LOT, 1.0, rng)


def send_until(line, draw, rng, is_done, parts):
    """How many parts it took, or None if so many were not enough."""
    for sent in range(LOT, parts + 1, LOT):
        line.send(*draw(rng))
        if is_done(line):
            return sent
    return None


def screening_line(limit, seed=0, spoil=wrong, **more):
    """Its debt is run up under a looser limit, since the rule for a tight one answers little."""
    rng = np.random.default_rng(seed)
    line = Line(supply().revision(policy(limit | {"max": 0.05}, **more)), 60_000, rng)
    assert send_until(line, spoil, rng, lambda line: line.state == "screening", 5_000)
    line.revise(supply().revision(policy(limit, **more)))
    return line, rng


@pytest.mark.parametrize(
    ("limit", "share_of_a", "is_forgiven"),
    [
        ({"rate": "error", "max": 0.03}, 0.25, False),
        ({"rate": "error", "max": 0.0}, 0.25, True),
        ({"rate": "error", "max": 1e-6}, 0.25, True),
        ({"rate": "error", "class": "a", "max": 0.01}, 0.02, True),
        ({"rate": "label_error", "max": 0.05}, 0.25, True),
        ({"rate": "label_error", "as": "b", "max": 0.02}, 0.25, True),
        (ESCAPES | {"max": 0.1}, 0.25, False),
        (ESCAPES | {"max": 0.01}, 0.02, True),
        (ESCAPES | {"max": 0.01}, 0.0, True),
        (ESCAPES | {"max": 0.0}, 0.25, True),
    ],
    ids=lambda each: " ".join(map(str, each.values())) if isinstance(each, dict) else None,
)
def test_no_healthy_line_screens_for_ever(limit, share_of_a, is_forgiven):
    line, rng = screening_line(limit)
    healthy = flawless(share_of_a)
    assert send_until(line, healthy, rng, lambda line: line.state != "screening", 5_000)
    assert send_until(line, healthy, rng, lambda line: line.state == "normal", 3_000)
    assert (line.account.forgiven > 0) == is_forgiven
    assert not line.broke_promise


@pytest.mark.parametrize("rate", ["indecision", "subset"])
def test_a_limit_on_subsets_screens_them_and_comes_back(rate):
    costs = {"reject": 0.4, "extra_class": 0.05}
    solved = supply().revision(policy({"rate": rate, "max": 0.05}, costs=costs)).solved
    subsets = np.flatnonzero(solved.kind == SUBSET)
    likeliest = supply().population.posterior.argmax(axis=1)
    rng = np.random.default_rng(0)
    line = Line(supply().revision(policy({"rate": rate, "max": 0.05}, costs=costs)), 20_000, rng)
    points = rng.choice(subsets, 200)
    line.send(points, likeliest[points])
    assert line.state == "screening"
    assert (line.send(points, likeliest[points]).excess < 0).all()
    assert send_until(line, flawless(0.25), rng, lambda line: line.state == "normal", 10_000)
    assert not line.account.forgiven


def test_a_limit_on_review_never_screens_and_recovers_from_giving_way():
    rng = np.random.default_rng(0)
    line = Line(supply().revision(policy({"rate": "review", "max": 0.1})), 20_000, rng)
    novel = np.full(300, supply().population.novelty.argmax())
    line.send(novel, 0 * novel)
    assert line.settings[0].gave_way and line.state == "tightened"
    assert send_until(line, flawless(0.25), rng, lambda line: line.state == "normal", 3_000)
    assert not line.settings[0].gave_way


@pytest.mark.parametrize(
    "limit",
    [{"rate": "label_error", "max": 0.05}, ESCAPES | {"max": 0.01}, {"rate": "error", "max": 1e-3}],
    ids=lambda limit: limit["rate"],
)
def test_a_line_that_stays_wrong_is_forgiven_nothing(limit):
    line, rng = screening_line(limit)
    send_until(line, lambda rng: supply().draw(LOT, 0.3, rng), rng, lambda line: False, 5_000)
    assert line.state == "screening" and not line.account.forgiven


def test_a_line_that_behaves_only_while_it_is_screened_repays_every_fault():
    rng = np.random.default_rng(0)
    line = Line(supply().revision(policy({"rate": "error", "max": 0.03})), 20_000, rng)
    healthy = flawless(0.25)
    while line.sent < 20_000:
        line.send(*(healthy if line.state == "screening" else wrong)(rng))
    assert not line.account.forgiven and line.excess < 174 + LOT


def test_a_debt_that_would_take_ages_to_repay_is_forgiven_after_a_long_screening():
    line, rng = screening_line(
        {"rate": "error", "max": 0.03}, spoil=lambda rng: supply().draw(3_000, 1.0, rng)
    )
    taken = send_until(line, flawless(0.25), rng, lambda line: line.state == "normal", 12_000)
    assert taken >= 10_000 and line.account.forgiven > 2_000
