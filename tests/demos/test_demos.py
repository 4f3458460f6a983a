import numpy as np
import pytest

from demur.demos import digits, three_classes


def test_samples_and_posterior_give_the_stated_bayes_error():
    table = three_classes.sample(100_000, seed=0)
    posterior = three_classes.true_posterior(table[["x1", "x2"]].to_numpy())
    wrong = np.array(three_classes.CLASSES)[posterior.argmax(axis=1)] != table.label
    bayes_error = pytest.approx(three_classes.parameters()["bayes_error"], abs=0.003)
    assert wrong.mean() == bayes_error
    assert 1 - posterior.max(axis=1).mean() == bayes_error


def test_the_digits_are_a_labelled_table():
    table = digits.table()
    assert table.shape == (1797, 65)
    assert set(table.label) == set("0123456789")
