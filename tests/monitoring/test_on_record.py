"""Faults on record, on lines whose truth is known."""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy.stats import binom

from demur.evaluation.losses import UNKNOWN
from demur.evaluation.sums import DecidedParts
from demur.evaluation.verdicts import LimitRecord
from demur.monitoring.on_record import BLOCK, PartsOnRecord, PartsUnderLimit
from demur.monitoring.watch import RECORD_ALPHA
from demur.rules.policy.policy import Policy
from demur.rules.problem.limits import compile_limits

OK, DENT, CRACK = range(3)
ESCAPES = "confusion", 0.02


class Case(NamedTuple):
    label: int
    truth: int
    chance: float
    audited: bool


@cache
def compiled(rate, limit):
    classes = {"class": "crack", "as": "ok"} if rate == "confusion" else {}
    policy = Policy.model_validate({"constraints": [{"rate": rate, "max": limit, **classes}]})
    return compile_limits(policy, ("ok", "dent", "crack"))[0]


def decided(cases, counts):
    return DecidedParts(np.eye(3, dtype=bool), *map(np.array, zip(*cases, strict=True)), counts)


def play(random, blocks, escapes, *, returned=1.0, audit=0.1):
    """Each block's parts. A twentieth are cracks, and a third of those are called dents."""
    cracks = 0.05 * np.array([escapes, 1 / 3, 2 / 3 - escapes])
    shares = {(OK, OK): 0.65, (DENT, DENT): 0.3} | {
        (said, CRACK): cracks[said] for said in range(3)
    }
    cases = Counter()
    for (said, truth), share in shares.items():
        comes_back, chance = returned * ((said, truth) == (OK, CRACK)), np.resize(audit, 3)[said]
        cases[Case(said, truth, chance, True)] += share * chance
        cases[Case(said, truth, chance, False)] += share * (1 - chance) * comes_back
        cases[Case(said, UNKNOWN, chance, False)] += share * (1 - chance) * (1 - comes_back)
    return list(cases), random.multinomial(BLOCK, list(cases.values()), blocks)


def breach_of(limit, cases, counts, alpha=RECORD_ALPHA, resume=0):
    piece, case = counts.nonzero()
    run = PartsUnderLimit(
        compiled(*limit), False, decided([cases[k] for k in case], counts[piece, case]), piece
    )
    return PartsOnRecord(np.arange(len(counts) + 1) * BLOCK, [run]).find_breach(
        limit[1], alpha, resume
    )


def judge(limit, cases, counts):
    record = LimitRecord()
    record.add(compiled(*limit), decided(cases, np.array(counts)))
    return record.judge(0.95)


@pytest.mark.parametrize("audit", [0.5, (0.02, 0.6, 0.1)], ids=["even", "by label"])
@pytest.mark.parametrize("limit", [ESCAPES, ("error", 0.05 * (0.02 + 1 / 3))])
def test_a_line_at_its_limit_seldom_raises_an_alarm_though_every_escape_comes_back(limit, audit):
    random, runs, alpha = np.random.default_rng(0), 300, 0.2
    lines = (play(random, 100, 0.02, audit=audit) for _ in range(runs))
    assert sum(bool(breach_of(limit, *each, alpha)) for each in lines) <= binom.ppf(
        0.99, runs, alpha
    )


def test_returns_at_twice_the_limit_raise_an_alarm_and_dents_do_not_hide_them():
    random = np.random.default_rng(0)
    lines = [play(random, 100, 0.04, audit=0.05) for _ in range(50)]
    assert all(breach_of(ESCAPES, *each) for each in lines)
    assert not any(breach_of(ESCAPES, *each, resume=100 * BLOCK) for each in lines)


def test_a_late_breach_is_found_after_a_long_sound_past_and_placed():
    random = np.random.default_rng(0)
    (cases, sound), (_, bad) = play(random, 900, 0.01), play(random, 10, 0.3)
    breach = breach_of(ESCAPES, cases, np.vstack([sound, bad]))
    assert abs(breach.first - 900 * BLOCK) <= 2 * BLOCK and breach.value > 0.02


def test_147_escapes_where_96_are_allowed_break_the_limit_and_raise_an_alarm():
    limit, unseen = ("error", 0.001), Case(OK, UNKNOWN, 0.02, False)
    cases = [unseen, unseen._replace(audited=True, truth=OK), unseen._replace(truth=CRACK)]
    returns = np.bincount(np.arange(147) % 96)
    counts = np.column_stack([980 - returns, np.full(96, 20), returns])
    assert breach_of(limit, cases, counts, RECORD_ALPHA / 2).found > 100
    found = judge(limit, cases, counts.sum(axis=0))
    assert (found.verdict, found.faults.lower, found.faults.estimate) == ("broken", 147, 147)


def test_unseen_parts_that_might_be_cracks_excuse_no_escape():
    """With no audit, any of the 90,000 might be a crack. But it would then be an escape too."""
    cases = [Case(*each, 0.0, False) for each in [(OK, UNKNOWN), (OK, CRACK), (CRACK, UNKNOWN)]]
    found = judge(ESCAPES, cases, [90_000, 147, 4_653])
    assert (found.verdict, found.rate.lower) == ("broken", pytest.approx(147 / 4800))


def test_a_bound_that_the_record_refutes_claims_nothing():
    cases = [Case(OK, truth, 0.5, truth == OK) for truth in (OK, CRACK, UNKNOWN)]
    found = judge(("error", 0.1), cases, [5_000, 500, 4_500])
    assert (found.faults.lower, found.faults.bound, found.verdict) == (500, 5_000, "unproven")
