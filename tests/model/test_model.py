from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from demur.demos import three_classes
from demur.errors import InvalidInput
from demur.model.scoring.scorer import CHUNK_ROWS
from demur.model.scoring.scores import CRITERIA
from demur.training.preparation import prepare_rows

X = three_classes.sample(2000, seed=9)[["x1", "x2"]].to_numpy()


def test_every_posterior_is_close_to_the_truth(model):
    truth, posteriors = three_classes.true_posterior(X), model.score(X).posteriors
    assert set(posteriors) == {"blend", "ensemble", "mixture"}
    for posterior in posteriors.values():
        assert posterior.sum(axis=1) == pytest.approx(1, abs=1e-12)
        assert np.abs(posterior - truth).mean() < 0.025


def test_the_rejector_and_novelty_mean_what_they_say_on_new_rows(model):
    scores = model.score(X)
    error = 1 - three_classes.true_posterior(X)[range(2000), scores.posteriors["blend"].argmax(1)]
    assert np.abs(1 - scores.criteria["learned"] - error).mean() < 0.05
    for novelty in (scores.novelty, model.evidence.draws.novelty):
        assert np.quantile(novelty, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.07)


@pytest.mark.parametrize("name", CRITERIA)
def test_asking_for_a_criterion_adds_it_and_changes_no_other(model, name):
    every, usual = model.score(X[:20], CRITERIA).criteria, model.score(X[:20]).criteria
    asked = model.score(X[:20], [name]).criteria
    assert set(asked) == {name, *usual} and set(usual) < set(every)
    for criteria in (usual, asked):
        np.testing.assert_equal(criteria, {each: every[each] for each in criteria})


def test_a_tune_row_alone_scores_as_it_is_stored(model):
    rows, split = prepare_rows(three_classes.sample(3000, seed=0), "label")
    stored = model.evidence.tune.scores
    for i, row in enumerate(rows.x[split.tune]):
        alone = model.score(row[None])
        assert alone.novelty[0] == stored.novelty[i]
        assert np.abs(alone.posteriors["blend"][0] - stored.posteriors["blend"][i]).max() < 5e-6


@pytest.mark.parametrize("far", [1e6, 1e39, 1e308, -1e308])
def test_a_far_row_has_finite_scores_and_is_novel(mixed_model, far):
    scores = mixed_model.score(np.array([[far, 0.5, 0, 0], [far, -far, 1, np.nan]]), CRITERIA)
    for values in (*scores.posteriors.values(), *scores.criteria.values(), scores.task_ambiguity):
        assert np.isfinite(values).all()
    assert scores.novelty.tolist() == [1, 1]


def test_a_row_of_missing_values_is_scored_and_is_novel(mixed_model):
    scores = mixed_model.score(np.full((1, 4), np.nan))
    assert scores.posteriors["blend"].sum() == pytest.approx(1)
    assert scores.novelty[0] == 1


@pytest.mark.parametrize("rows", [129, CHUNK_ROWS, CHUNK_ROWS + 131])
def test_a_batch_scores_as_its_rows_do_in_small_groups(model, rows):
    x = X[:rows].copy()
    x[5::300, 0] = x[-1] = np.nan
    whole = model.score(x)
    groups = [model.score(group) for group in np.array_split(x, rows // 20)]
    for name, posterior in whole.posteriors.items():
        expected = np.concatenate([group.posteriors[name] for group in groups])
        np.testing.assert_allclose(posterior, expected, atol=5e-6)
    np.testing.assert_array_equal(whole.novelty, np.concatenate([g.novelty for g in groups]))


def test_no_rows_have_no_scores(model):
    assert model.score(X[:0]).posteriors["blend"].shape == (0, 3)


def test_threads_score_as_one_does(model):
    def blend(x):
        return model.score(x).posteriors["blend"]

    batches = np.array_split(X, 100)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(blend, batches)), list(map(blend, batches)))


def test_the_wrong_width_is_refused(model):
    with pytest.raises(InvalidInput, match="2 features"):
        model.score(np.zeros((1, 3)))


def test_the_example_is_an_ordinary_request(mixed_model):
    row, warnings = mixed_model.schema.encode(mixed_model.describe()["example"]["features"])
    assert not warnings
    assert mixed_model.score(np.array([row])).novelty < 0.5
