import numpy as np
import pandas as pd
import pytest

from demur.errors import InvalidInput
from demur.training.checks.table_warnings import find_cautions
from demur.training.fitting import FitOptions
from demur.training.preparation import prepare_rows


def table_of(labels, **columns):
    return pd.DataFrame(
        {
            "x": np.random.default_rng(len(labels)).normal(size=len(labels)),
            "label": labels,
            **columns,
        }
    )


def split_of(table, certify=None, **options):
    return prepare_rows(table, "label", FitOptions(**options), certify=certify)


def cautions(table, **options):
    return " ".join(find_cautions(*split_of(table, **options)))


def test_many_small_classes_are_each_split_and_the_totals_kept():
    rows, split = split_of(table_of(np.repeat(range(100), 16)))
    assert split.sizes == {"train": 960, "tune": 240, "certify": 400}
    assert set(np.bincount(rows.labels[split.certify])) == {4}
    assert sorted([*split.train, *split.tune, *split.certify]) == list(range(1600))


def test_the_split_follows_its_option():
    _, split = split_of(table_of([0, 1] * 100), split=(40, 10, 50))
    assert split.sizes == {"train": 80, "tune": 20, "certify": 100}


@pytest.mark.parametrize("split", [(60, 40), (60, 15, 20), (100, 0, 0), (np.nan, 50, 50)])
def test_a_bad_split_is_refused(split):
    with pytest.raises(InvalidInput, match="--split"):
        split_of(table_of([0, 1] * 100), split=split)


def test_too_few_rows_are_refused():
    with pytest.raises(InvalidInput, match="gather more rows"):
        split_of(table_of([0, 1]))


def test_a_certify_file_gives_the_certify_rows_and_no_others():
    _, split = split_of(table_of([0, 1] * 50), certify=table_of([0, 1] * 5))
    assert split.sizes == {"train": 80, "tune": 20, "certify": 10}
    assert split.certify.tolist() == list(range(100, 110))


@pytest.mark.parametrize("seed", range(10))
def test_lots_stay_whole_and_every_class_is_trained_on(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(12, size=300, p=[0.45, 0.45] + [0.01] * 10)
    rows, split = split_of(table_of(labels, lot=rng.integers(40, size=300)), group="lot", seed=seed)
    lots = [set(rows.lots[part]) for part in (split.train, split.tune, split.certify)]
    assert sum(map(len, lots)) == len(set(rows.lots))
    assert set(rows.labels[split.train]) == set(rows.labels)


def test_a_row_in_both_files_stays_a_certify_row():
    table = table_of([0, 1] * 50)
    _, split = split_of(table, certify=table[:10])
    assert split.sizes == {"train": 72, "tune": 18, "certify": 10}


def test_uneven_lots_are_warned_of():
    labels = [0, 1] * 200
    uneven = np.minimum(np.arange(400) // 4, 50)
    assert "from 4 to 200 rows" in cautions(table_of(labels, lot=uneven), group="lot")
    assert not cautions(table_of(labels, lot=np.arange(400) // 4), group="lot")


def test_classes_of_one_row_are_warned_of():
    assert "4.0% of the rows are the only one" in cautions(table_of([0, 1] * 48 + [2, 3, 4, 5]))
    assert "the only one" not in cautions(table_of([0, 1] * 200 + [2]))


def export_of(outcomes, audit, **features):
    log = {"revision": 1, "decision": "label", "audit": audit, "outcome": outcomes}
    return pd.DataFrame({**features, **log})


def test_a_class_whose_other_rows_are_copies_of_its_audit_is_still_trained_on():
    outcomes = ["ok"] * 100 + [f"defect {number}" for number in range(10)]
    audits = export_of(outcomes, True, x=np.arange(110) / 8)
    table = pd.concat([audits, audits[100:].assign(audit=False)])
    rows, split = prepare_rows(table, "outcome", FitOptions(deduplicate=True))
    assert set(rows.labels[split.train]) == set(rows.labels)
    assert any("audits must train" in each for each in find_cautions(rows, split))


def test_no_audit_is_said_to_train_where_nothing_does():
    outcomes = ["ok"] * 98 + ["dent"] * 2
    table = export_of(outcomes, True, ok=np.arange(100) / 128, dent=1 - np.arange(100) / 128)
    rows, split = prepare_rows(table, "outcome", FitOptions(scores=True))
    assert not any("must train" in each for each in find_cautions(rows, split))
