from copy import deepcopy

import numpy as np
import pytest

from demur.model.sources.trees import Forest
from demur.training.sources import forests
from demur.training.sources.forests import Ranking, grow_forest


def rows(count, seed):
    """A skewed number, a category and a gauge, with missing values in the last two."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count)
    skewed = np.exp(3 * labels + 2 * rng.normal(size=count))
    x = np.column_stack([skewed, (labels + rng.integers(2, size=count)) % 4, rng.random(count)])
    x[::7, 1] = x[::5, 2] = np.nan
    return x, labels


@pytest.fixture(scope="module")
def forest():
    return grow_forest(rows(300, 0), rows(100, 1), 3, 0)


def test_the_stored_forest_votes_as_scikit_learns_trees_do(monkeypatch):
    grown, grow = [], forests._grow_tree
    monkeypatch.setattr(forests, "_grow_tree", lambda *a: grown.append(grow(*a)) or grown[-1])
    monkeypatch.setattr(forests, "SHRINKAGES", (0.0,))
    train, (x, labels) = rows(300, 0), rows(200, 2)
    stored = Forest.read(grow_forest(train, rows(100, 1), 3, 0).write())

    ranks = np.column_stack([Ranking.of(train[0][:, j]).rank(x[:, j]) for j in range(3)])
    expected = np.mean([tree.predict_proba(ranks) for tree in grown], axis=0)
    np.testing.assert_allclose(stored.posterior(x), expected, atol=0.004)
    assert (expected.argmax(axis=1) == labels).mean() > 0.7


def test_a_row_alone_scores_as_in_a_batch_and_as_in_a_copy(forest):
    x = rows(20, 2)[0]
    alone = [deepcopy(forest).posterior(x[:1]), *(forest.posterior(row[None]) for row in x[1:])]
    np.testing.assert_array_equal(np.concatenate(alone), forest.posterior(x))


def test_rounding_to_fp32_moves_no_train_row():
    x, labels = rows(300, 0)
    x = x.round(1)
    forest = grow_forest((x, labels), (x, labels), 3, 0)
    np.testing.assert_array_equal(forest.posterior(x.astype(np.float32)), forest.posterior(x))


def test_a_missing_value_can_tell_the_class():
    labels = np.arange(60) % 2
    x = np.where(labels, np.nan, 5.0)[:, None]
    posterior = grow_forest((x, labels), (x, labels), 2, 0).posterior(np.array([[5], [np.nan]]))
    np.testing.assert_array_equal(posterior, np.eye(2))


def test_columns_that_say_nothing_leave_the_class_mix_and_an_absent_class_gets_no_vote():
    x, labels = np.tile([1.0, np.nan], (40, 1)), np.repeat([0, 2], [30, 10])
    posterior = grow_forest((x, labels), (x, labels), 3, 0).posterior(x[:1])
    assert posterior[0] == pytest.approx([0.75, 0, 0.25], abs=0.004)


def test_leaves_are_smoothed_where_the_labels_are_noise():
    rng = np.random.default_rng(0)
    train, tune = ((rng.random((300, 2)), rng.integers(2, size=300)) for _ in range(2))
    assert grow_forest(train, tune, 2, 0).posterior(rng.random((200, 2)))[:, 0].std() < 0.1


def test_a_long_table_grows_no_larger_forest(monkeypatch):
    monkeypatch.setattr(forests, "MAX_LEAVES", 8)
    monkeypatch.setattr(forests, "MAX_ROWS", 100)
    assert len(grow_forest(rows(300, 0), rows(100, 1), 3, 0).votes) == 8 * forests.TREES
