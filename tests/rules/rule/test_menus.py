"""The ranked menu against every subset written out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.full_lp import all_answers, loss
from demur.rules.problem.charges import rate_charges
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.menu import DOUBT
from demur.rules.rule.ranked_menu import RankedMenu
from tests.rules.worlds import draw_labels, random_posteriors

RATES = ["error", "indecision", "subset", "reject", "review", "confusion", "set_size"]


def answers_of(menu, choice):
    return [tuple(np.flatnonzero(row)) for row in menu.unfold(choice)[1]]


def listed_twin(menu):
    answers = all_answers(menu.classes, menu.max_subset, menu.rejects)
    return ListedMenu(menu.classes, tuple(one or tuple(range(menu.classes)) for one in answers))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 5), st.booleans())
def test_ranking_finds_the_answer_that_listing_finds(seed, classes, max_subset, rejects):
    rng = np.random.default_rng(seed)
    ranked = RankedMenu(classes, min(max_subset, classes - 1), rejects, named=(1,))
    listed = listed_twin(ranked)
    weights = rng.normal(0.3, 1, ranked.blank().shape)
    weights[DOUBT] = 0
    posterior = random_posteriors(rng, 80, classes, sharpness=1.5)
    barred = (rng.random(80) < 0.1) & rejects

    by_rank = ranked.choose(weights, posterior, barred)
    by_list = listed.choose(listed.translate(ranked, weights), posterior, barred)

    assert answers_of(ranked, by_rank) == answers_of(listed, by_list)
    assert (ranked.unfold(by_rank)[0] == listed.unfold(by_list)[0]).all()


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("listing", [False, True])
def test_losses_tallies_and_extremes_follow_the_definitions(rate, listing):
    rng = np.random.default_rng(0)
    ranked = RankedMenu(5, 3, rejects=True, named=(0, 3))
    weights = rate_charges(ranked, "error") * 6 + rate_charges(ranked, "set_size") * 0.45
    charges = rate_charges(ranked, rate, said=np.arange(5) == 3)
    menu = listed_twin(ranked) if listing else ranked
    if listing:
        weights, charges = menu.translate(ranked, weights), menu.translate(ranked, charges)
    posterior = random_posteriors(rng, 400, 5, sharpness=2)
    labels = draw_labels(rng, posterior)
    choice = menu.choose(weights, posterior, np.zeros(400, bool))
    answers = answers_of(menu, choice)
    assert {len(answer) for answer in answers} == {0, 1, 2, 3}

    by_hand = np.array(
        [[loss(rate, a, truth, 5, [3]) for truth in range(5)] for a in answers], float
    )
    assert menu.losses(charges, choice, labels) == pytest.approx(by_hand[range(400), labels])
    assert np.vdot(charges, menu.tally(choice, posterior)) == pytest.approx(
        (by_hand * posterior).sum()
    )
    least, most = menu.extremes(charges)
    assert least == pytest.approx(by_hand.min(axis=0))
    assert most == pytest.approx(by_hand.max(axis=0))


@pytest.mark.parametrize("listing", [False, True])
def test_a_folded_answer_is_charged_as_that_answer(listing):
    ranked = RankedMenu(4, 3, rejects=True, named=(3,))
    menu = listed_twin(ranked) if listing else ranked
    for rate in RATES:
        charges = rate_charges(ranked, rate, said=np.arange(4) == 3)
        charges = menu.translate(ranked, charges) if listing else charges
        for answer in all_answers(4, 3):
            choice = menu.fold(np.tile(np.isin(range(4), answer), (4, 1)))
            assert answers_of(menu, choice) == [answer] * 4
            by_hand = [float(loss(rate, answer, truth, 4, [3])) for truth in range(4)]
            assert menu.losses(charges, choice, np.arange(4)) == pytest.approx(by_hand)


def test_an_answer_that_is_not_listed_cannot_be_folded():
    with pytest.raises(ValueError, match="not among"):
        ListedMenu(3, ((0,), (1, 2))).fold(np.zeros((5, 3), bool))
