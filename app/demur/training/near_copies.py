"""Finds held-out rows that lie far closer to a few fitted rows than chance allows.

Among independent rows, the distances d_1 < d_2 < … to a row's neighbours have gaps
i·log(d_{i+1} / d_i) that are independent and exponential with one mean, whatever the density and
the dimension there (Levina and Bickel, 2004). Copies leave one gap that dwarfs the others, which
Fisher's g test finds.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.neighbors import NearestNeighbors

from demur.arrays import Bools, Floats, Ints

# These bound the search, which takes time and memory in proportion to the fitted rows.
MOST_QUERIES, MOST_COLUMNS, NEIGHBOURS = 400, 48, 48
FEWEST_FOUND, FEWEST_NEIGHBOURS = 8, 10
SAMPLE_ROWS = 5_000
MOST_TIES = 0.1  # The chance that two rows share a value, above which a column is too coarse.
LEVEL = 0.005
LEAST_STEP = 1.5  # From the farthest copy to the nearest other row, as a ratio of distances.
MOST_SPREAD = 2.0  # Of a row's distance from a copy, over that copy's from the next.


def share_of_near_copies(
    x: Floats, numbers: Sequence[int], labels: Ints, lots: Ints | None, fitted: Ints, held_out: Ints
) -> float:
    """Of the `held_out` rows of x (n, d), judged by the columns `numbers`; 0 if it cannot tell.

    Neighbours are sought within a row's class, since a small and tight class is no set of copies.
    """
    rng = np.random.default_rng(0)
    counts = np.bincount(labels[fitted], minlength=labels.max() + 1)
    queries = rng.permutation(held_out[counts[labels[held_out]] >= FEWEST_NEIGHBOURS])
    queries = queries[:MOST_QUERIES]
    sample = rng.permutation(fitted)[:SAMPLE_ROWS]
    columns = [j for j in rng.permutation(numbers) if _is_fine(x[sample, j])][:MOST_COLUMNS]
    if len(queries) < FEWEST_FOUND or not columns:
        return 0.0
    points = np.empty((len(x), len(columns)))
    for place, j in enumerate(columns):
        points[:, place] = _ranks(x[:, j], rng)
    lots = np.arange(len(x)) if lots is None else lots
    found = 0
    for label in np.unique(labels[queries]):
        asked, own = queries[labels[queries] == label], fitted[labels[fitted] == label]
        found += int(_have_copies(points[asked], points[own], lots[own]).sum())
    return found / len(queries) if found >= FEWEST_FOUND else 0.0


def _is_fine(column: Floats) -> bool:
    counts = np.unique(column, return_counts=True)[1]
    return bool(np.square(counts / len(column)).sum() <= MOST_TIES)


def _ranks(column: Floats, rng: np.random.Generator) -> Floats:
    """(n,) from 0 to 1, with the median for a missing value.

    Ties are broken at random, which spreads rounded values over the cells of their grid.
    """
    filled = np.where(np.isnan(column), np.nanmedian(column), column)
    shuffled = rng.permutation(len(column))
    ranks = np.empty(len(column))
    ranks[shuffled[filled[shuffled].argsort(kind="stable")]] = np.arange(len(column))
    return (ranks + rng.random(len(column))) / len(column)


def _have_copies(queries: Floats, fitted: Floats, lots: Ints) -> Bools:
    """(q,) from points (q, d) and (n, d), and the lots (n,) of the latter."""
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(fitted)), algorithm="brute")
    distances, neighbours = search.fit(fitted).kneighbors(queries)
    steps = np.diff(np.log(np.maximum(distances, 1e-12)), axis=1)
    size = steps.shape[1]
    gaps = steps * np.arange(1, size + 1)
    widest = np.where(steps >= np.log(LEAST_STEP), gaps, 0.0).max(axis=1)
    # P(the widest gap is over a share g of their sum) ≤ size·(1 − g)^(size − 1)
    stands_out = widest > (1 - (LEVEL / size) ** (1 / (size - 1))) * gaps.sum(axis=1)
    # Copies that are all among the fitted rows leave gaps too, but lie closer to one another,
    # and may share a lot.
    apart, pairs = search.kneighbors(fitted[neighbours[:, 0]], 2)
    is_outsider = distances[:, 0] > MOST_SPREAD * apart[:, 1]
    have_copies: Bools = stands_out & ~is_outsider & (lots[pairs[:, 0]] != lots[pairs[:, 1]])
    return have_copies
