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
from demur.errors import InvalidInput
from demur.messages import Caveat, option
from demur.model.scoring.calibration import finite_log
from demur.tables.cells import quote
from demur.tables.labelled.rows import LabelledTable
from demur.training.checks.leaks import FEWEST_SEPARATED, MOST_NAMED
from demur.training.splits.splitting import Split

LEVEL = 1e-3  # Shared between all the pairs of classes.


def check_scores(rows: LabelledTable, split: Split) -> list[Caveat]:
    """Stops the fit at a swap until the user decides. The certify rows have no say."""
    x, labels = rows.x[split.fitted], rows.labels[split.fitted]
    swaps = [
        (rows.schema.names[columns[place]], rows.classes[label])
        for columns in rows.schema.members
        for label, place in find_swaps(x[:, columns], labels)
    ]
    if not swaps:
        return _check_flawless(rows, split)
    named = ", ".join(
        f"{quote(name)} fits the class {quote(of)}" for name, of in swaps[:MOST_NAMED]
    )
    rest = f", and {len(swaps) - MOST_NAMED} more" if len(swaps) > MOST_NAMED else ""
    found = f"Columns of probabilities seem swapped: {named}{rest}."
    if not any(name in rows.kept_features for name, _ in swaps):
        raise InvalidInput(
            f"{found} Name them in the order in which your model gives its classes, here and in "
            "requests. If they are right as they are, say so with "
            + option("feature", swaps[0][0])
            + "."
        )
    return [Caveat(f"{found} Limits hold only if requests name them as the table does.")]


def _check_flawless(rows: LabelledTable, split: Split) -> list[Caveat]:
    x, labels = rows.x[split.fitted], rows.labels[split.fitted]
    top = x[:, np.array(rows.schema.members)].mean(axis=1).argmax(axis=1)
    if (top != labels).any() or len(labels) - np.bincount(labels).max() < FEWEST_SEPARATED:
        return []
    return [
        Caveat(
            f"Your model is right on all {len(labels):,} tune rows. If it was trained on the rows "
            "of this table, limits promise too much: score rows that it never saw."
        )
    ]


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
