"""Finds columns of probabilities that bear the name of another class than the one they tell.

It goes by ranks and not by the top class: a model that was trained on rebalanced classes may put
the wrong class on top in most rows, and still have its columns in order.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import mannwhitneyu, rankdata

from demur.arrays import Floats, Ints
from demur.model.scoring.blend import finite_log

LEVEL = 1e-3  # Shared between all the pairs of classes.


def find_swaps(probabilities: Floats, labels: Ints) -> list[tuple[int, int]]:
    """Each class that another column of (n, N) tells better than its own, with that column.

    The columns are dealt to the classes for the greatest sum of the areas under their ROC curves.
    Each cycle of that permutation then has to pass a test of its own.
    """
    present, labels = np.unique(labels, return_inverse=True)
    if (size := len(present)) < 2:
        return []
    logs = finite_log(probabilities[:, present])
    ranks, counts = rankdata(logs, axis=0), np.bincount(labels)[:, None]
    mean_ranks = np.array([ranks[labels == label].mean(axis=0) for label in range(size)])
    areas = (mean_ranks - (counts + 1) / 2) / (len(labels) - counts)
    classes, columns = linear_sum_assignment(areas, maximize=True)
    moves = coo_array((np.ones(size), (classes, columns)))
    cycles, told = connected_components(moves)[1], np.argsort(columns)

    def chance(label: int) -> float:
        """Of so high a ratio of its new column to its own, beside the class that takes its own."""
        ratios = logs[:, columns[label]] - logs[:, label]
        ours, theirs = ratios[labels == label], ratios[labels == told[label]]
        return float(mannwhitneyu(ours, theirs, alternative="greater", method="asymptotic").pvalue)

    swapped: list[int] = []
    for cycle in np.unique(cycles[classes != columns]):
        members = np.flatnonzero(cycles == cycle).tolist()
        chances = [chance(label) for label in members]
        if max(chances) < 0.5 and min(chances) < LEVEL / (size * (size - 1) / 2):
            swapped += members
    return [(int(present[label]), int(present[columns[label]])) for label in swapped]
