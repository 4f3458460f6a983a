"""Equal rows and lots stay in one split and count once. Ties of chance are left alone."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from demur.messages import Caveat
from demur.training.checks.table_warnings import find_cautions
from demur.training.options import FitOptions
from demur.training.preparation import prepare_rows
from demur.training.splits.copies import find_copies
from tests.tables.generated import scored_parts

ROWS = 2000


def normal(rng, columns):
    return rng.normal(size=(ROWS, columns))


def features(x, rng):
    return x, (x[:, 0] + x[:, 0].std() * rng.normal(size=ROWS) > 0.5).astype(int), False


def scores(logits, rng, decimals):
    chances = softmax(logits, axis=1)
    return (
        chances.round(decimals),
        (chances.cumsum(axis=1) < rng.random((ROWS, 1))).sum(axis=1),
        True,
    )


TIED = {
    "one rounded column": lambda rng: features(normal(rng, 1).round(3), rng),
    "two rounded columns": lambda rng: features(normal(rng, 2).round(1), rng),
    "whole numbers": lambda rng: features(normal(rng, 6).round(), rng),
    "correlated": lambda rng: features((2 * normal(rng, 1) + 0.2 * normal(rng, 8)).round(), rng),
    "mostly zero": lambda rng: features(normal(rng, 5).clip(0), rng),
    "flags": lambda rng: features(1.0 * (normal(rng, 12) > 1.3), rng),
    "two scores": lambda rng: scores(3 * normal(rng, 2), rng, 4),
    "three scores": lambda rng: scores(2 * normal(rng, 3), rng, 2),
    "sure scores": lambda rng: scores(6 * normal(rng, 10), rng, 3),
    "a tree's leaves": lambda rng: scores(
        2 * normal(rng, 3)[rng.integers(200, size=ROWS)], rng, 16
    ),
}
FINE = {
    "floats": lambda rng: features(normal(rng, 2), rng),
    "two decimals": lambda rng: features(normal(rng, 2).round(2), rng),
    "many coarse columns": lambda rng: features(normal(rng, 12).round(), rng),
    "two scores": lambda rng: scores(normal(rng, 2), rng, 9),
    "three scores": lambda rng: scores(normal(rng, 3), rng, 4),
}


def count_parts(x, labels, are_scores, rows=slice(None)):
    return len(set(find_copies(x[rows], labels[rows], are_scores=are_scores)))


@pytest.mark.parametrize("name", TIED)
def test_ties_of_chance_are_no_copies(name):
    for seed in range(3):
        x, labels, are_scores = TIED[name](np.random.default_rng(seed))
        assert len(np.unique(x, axis=0)) < 0.99 * ROWS
        assert count_parts(x, labels, are_scores) == ROWS


@pytest.mark.parametrize("name", FINE)
def test_copies_of_some_rows_or_of_all_are_found(name):
    rng = np.random.default_rng(0)
    table = FINE[name](rng)
    for rows in (np.r_[:ROWS, :200], np.repeat(range(ROWS), rng.integers(1, 6, ROWS))):
        assert count_parts(*table, rows) == pytest.approx(ROWS, rel=0.02)


def test_a_coarse_table_that_was_pasted_twice_is_halved():
    x, labels, _ = features(normal(rng := np.random.default_rng(0), 2).round(), rng)
    assert count_parts(x, labels, False, np.r_[:ROWS, :ROWS]) == ROWS


def split_of(table, certify=None, **options):
    return prepare_rows(table, "label", FitOptions(**options), certify=certify)


def in_lots(rows=600, size=6):
    rng, lots = np.random.default_rng(0), np.arange(rows) // size
    x = rng.normal(size=(rows, 3)) + rng.normal(size=(rows, 3))[lots]
    return pd.DataFrame(x).assign(lot=lots, label=rng.integers(2, size=rows))


@pytest.mark.parametrize("options", [{}, {"folds": 3}, {"scores": True}])
def test_each_copied_row_is_used_once(options):
    _, split = split_of(pd.concat([scored_parts(400)[0]] * 3), **options)
    assert sorted(split.kept % 400) == list(range(400))
    assert split.notes == ("Rows dropped as copies of others: 800.",)


def test_a_class_whose_only_row_copies_another_still_trains():
    table = in_lots().drop(columns="lot")
    for seed in range(4):
        rows, split = split_of(pd.concat([table, table[:1].assign(label=2)]), seed=seed)
        assert set(rows.labels[split.train]) == {0, 1, 2}


def test_a_table_gives_up_the_lots_that_the_certify_file_has():
    table = in_lots()
    rows, split = split_of(table[:483], certify=table[483:], group="lot")
    assert split.certify.tolist() == list(range(483, 600)) and len(split.fitted) == 480
    assert not set(rows.lots[split.certify]) & set(rows.lots[split.fitted])


@pytest.mark.parametrize("options", [{}, {"folds": 3}, {"split": (90, 10)}])
def test_files_that_share_their_lots_are_joined_and_split_anew(options):
    table = in_lots()
    rows, split = split_of(table[::2], certify=table[1::2], group="lot", **options)
    assert len(split.kept) == 600 and len(set(rows.lots[split.certify])) == 25
    assert not set(rows.lots[split.certify]) & set(rows.lots[split.fitted])


def test_a_table_given_as_its_own_certify_file_is_split():
    table = in_lots().drop(columns="lot")
    assert split_of(table, certify=table)[1].sizes == {"train": 360, "tune": 90, "certify": 150}


def test_lots_that_nobody_named_are_a_caveat():
    table = in_lots().sample(frac=1, random_state=0)
    [caveat] = find_cautions(*split_of(table, ignore=("lot",)))
    assert isinstance(caveat, Caveat) and "'lot'" in caveat and "--group" in caveat
    assert find_cautions(*split_of(table.assign(lot=np.arange(600) // 6), ignore=("lot",))) == []


def export_of(refs):
    rng = np.random.default_rng(0)
    log = {"id": range(len(refs)), "ref": refs, "revision": 1, "decision": "label", "audit": True}
    outcomes = {"outcome": rng.choice(["ok", "bad"], len(refs)), "x": rng.normal(size=len(refs))}
    return prepare_rows(pd.DataFrame(log | outcomes), "outcome")[1]


def test_a_ref_is_held_out_only_by_its_first_decision_and_then_never_trains():
    refs = np.array([f"P{number}" for number in np.r_[:300, :200, :100]])
    split = export_of(refs)
    held_out = np.append(split.tune, split.certify)
    assert held_out.max() < 300 and not set(refs[held_out]) & set(refs[split.train])


def test_refs_that_come_round_again_name_no_parts():
    assert export_of([f"pallet {number % 12}" for number in range(600)]).sizes["certify"] == 150
