"""Screened rows against `Rule.choose` on every row, ties included."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.model.scoring.scores import Scores
from demur.rules.problem.charges import label_charges, rate_charges
from demur.rules.rule.menu import DOUBT
from demur.rules.rule.ranked_menu import RankedMenu
from demur.rules.rule.rule import Rule
from demur.rules.rule.sure_rows import RankedRows
from tests.rules.rule.test_menus import RATES, answers_of, listed_twin
from tests.rules.worlds import draw_labels, random_posteriors

ROWS = 500


def rule_of(menu, weights, **fields):
    plain = Rule(menu, weights, np.zeros(0), 1.0, "blend", np.ones(menu.classes), None)
    return replace(plain, **fields)


def round_weights(rng, menu):
    """A cost and some limits, in quarters, so that they tie on posteriors in sixteenths."""
    said = np.arange(menu.classes) == 1
    weights = rate_charges(menu, "error") + rate_charges(menu, "review") * rng.integers(1, 3) / 4
    for rate in rng.choice(RATES, rng.integers(3)):
        among = rng.random(menu.classes) < 0.6
        weights += rate_charges(menu, rate, said) * among * rng.choice([-0.25, 0.25, 1, 4, 64])
    weights -= label_charges(menu, said) * rng.choice([0, 0, 0.25])
    weights[DOUBT] = rng.choice([0, 1 / 1024, 0.5])
    return weights


def posteriors(rng, classes, tied):
    posterior = random_posteriors(rng, ROWS, classes, sharpness=5)
    return rng.multinomial(16, posterior) / 16 if tied else posterior


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 4), *[st.booleans()] * 3)
def test_sparing_the_sure_rows_changes_no_answer_and_no_count(
    seed, classes, size, rejects, listing, tied
):
    rng = np.random.default_rng(seed)
    ranked = RankedMenu(classes, min(size, classes - 1), rejects, named=(1,))
    menu = listed_twin(ranked) if listing else ranked
    posterior = posteriors(rng, classes, tied)
    scores = Scores({"blend": posterior}, {}, None, rng.random(ROWS), rng.random(ROWS) < 0.02)
    truth = np.eye(classes)[draw_labels(rng, posterior)]
    screened = RankedRows(scores, truth)

    for gate in (None, 0.95, None, 0.9):
        weights = round_weights(rng, ranked)
        if listing:
            weights, doubt = menu.translate(ranked, weights), weights[DOUBT]
            weights[DOUBT] = doubt
        gate = gate if rejects else None
        rule = rule_of(menu, weights, novel_above=gate, rejects_uncovered=gate == 0.9)
        served, answered = rule.choose(scores), screened.answer(rule)
        for ours, theirs in zip(menu.unfold(answered.choice), menu.unfold(served), strict=True):
            assert np.array_equal(ours, theirs)
        assert np.array_equal(answered.tally, menu.tally(served, truth))


def test_rows_on_the_edge_of_a_reject_are_left_to_the_rule():
    menu = RankedMenu(2, 1, rejects=True)
    wrong = np.repeat(0.25 + np.array([-1e-8, 0, 1e-9, 3e-9, 1e-8]), 100)
    scores = Scores({"blend": np.stack([1 - wrong, wrong], axis=1)})
    rule = rule_of(menu, rate_charges(menu, "error") + rate_charges(menu, "reject") / 4)
    answered = RankedRows(scores, scores.posteriors["blend"]).answer(rule)
    assert answered.choice.option.tolist() == [0] * 300 + [2] * 200


def test_only_doubtful_rows_are_put_to_the_rule(monkeypatch):
    menu, asked, choose = RankedMenu(4, 3, rejects=True), [], Rule.choose
    posterior = random_posteriors(np.random.default_rng(0), 4000, 4, sharpness=12)

    def counting(rule, scores):
        asked.append(len(scores.posteriors["blend"]))
        return choose(rule, scores)

    monkeypatch.setattr(Rule, "choose", counting)
    weights = rate_charges(menu, "error") + rate_charges(menu, "review") / 4
    RankedRows(Scores({"blend": posterior}), posterior).answer(rule_of(menu, weights))
    assert sum(asked) < 1000


def test_rules_that_answer_alike_have_equal_tallies():
    """The search tells such rules by their equal costs, though their rows are split apart."""
    menu = RankedMenu(3, 1, rejects=False)
    posterior = random_posteriors(np.random.default_rng(0), 3000, 3)
    screened = RankedRows(Scores({"blend": posterior}), posterior)
    error = rate_charges(menu, "error")
    rules = [rule_of(menu, error + label_charges(menu, None) * [0, 0, k]) for k in (0, 3, 50)]
    first, *others = (screened.answer(rule).tally for rule in rules)
    assert len({menu.sure_odds(rule.weights) for rule in rules}) == 3
    assert all(np.array_equal(first, other) for other in others)
    assert first == pytest.approx(
        menu.tally(rules[0].choose(Scores({"blend": posterior})), posterior)
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(3, 6), st.integers(2, 5))
def test_a_row_that_ties_gets_alone_the_answer_that_it_gets_among_others(seed, classes, size):
    rng = np.random.default_rng(seed)
    menu = RankedMenu(classes, min(size, classes - 1), rejects=True, named=(1,))
    posterior = rng.multinomial(16, random_posteriors(rng, 30, classes, sharpness=1)) / 16
    rule = rule_of(menu, round_weights(rng, menu))
    alone = [answers_of(menu, rule.choose(Scores({"blend": row[None]})))[0] for row in posterior]
    assert alone == answers_of(menu, rule.choose(Scores({"blend": posterior})))


def test_of_classes_that_tie_for_a_subset_the_first_are_taken():
    menu = RankedMenu(5, 3, rejects=False)
    weights = rate_charges(menu, "error") + rate_charges(menu, "set_size") * 0.15
    posterior = np.array([[0.2] * 5, [0, 0.2, 0.2, 0.2, 0.4], [0.1, 0.1, 0.35, 0.1, 0.35]])
    choice = menu.choose(weights, posterior, np.zeros(3, bool))
    assert answers_of(menu, choice) == [(0, 1, 2), (1, 2, 4), (2, 4)]
