"""Finds columns that give the class away, such as a defect code that inspection fills in."""

import numpy as np

from demur.arrays import Floats, Ints

PURITY = 0.99
TELLING = 0.9  # The share of the rows off the commonest value whose value must be pure.
COVERAGE = 0.05  # Of the class's rows, which pure values must mark between them.
LOG_CHANCE = np.log(1e-9)
FEW_VALUES = 20


def find_leaks(x: Floats, labels: Ints) -> list[int]:
    """The columns of x (n, d) whose values, but for the commonest, each come with one class.

    The commonest is spared because it is the "no" of a flag. A class that holds most rows does
    not count by itself, since a machine that never fails is no leak.
    """
    counts = np.bincount(labels)
    log_shares = np.log(np.maximum(counts, 1) / len(labels))
    notable = (counts > 0) & (counts <= len(labels) - counts)
    leaks = []
    for j, column in enumerate(x.T):
        values = _coarsen(column, max(FEW_VALUES, 2 * len(counts)))
        together = np.zeros((values.max() + 1, len(counts)))
        np.add.at(together, (values, labels), 1)
        pure = together >= PURITY * together.sum(axis=1, keepdims=True)
        marked = (together * (pure & (together * log_shares < LOG_CHANCE))).sum(axis=0)
        sizes = together.sum(axis=1)
        sizes[sizes.argmax()] = 0
        telling = sizes[pure.any(axis=1)].sum() >= TELLING * sizes.sum()
        if telling and (notable & (marked >= COVERAGE * counts)).any():
            leaks.append(j)
    return leaks


def _coarsen(column: Floats, most: int) -> Ints:
    """(n,) a code for each value or, if there are many, for missing, for 0 and for the rest."""
    values, codes = np.unique(column, return_inverse=True)
    return codes if len(values) <= most else np.where(np.isnan(column), 2, column == 0)
