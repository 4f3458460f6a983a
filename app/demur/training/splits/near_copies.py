"""Finds rows that lie far closer to a few others than chance allows, as shots of one part do.

Among independent rows, the distances d_1 < d_2 < … to a row's neighbours have gaps
i·log(d_{i+1} / d_i) that are independent and exponential with one mean, whatever the density and
the dimension there (Levina and Bickel, 2004). Copies leave one gap that dwarfs the others, which
Fisher's g test finds.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from demur.arrays import Bools, Floats, Ints

# These bound the test, which takes time and memory in proportion to the rows.
MOST_QUERIES, MOST_COLUMNS, NEIGHBOURS = 400, 48, 48
FEWEST_FOUND, FEWEST_NEIGHBOURS, FEWEST_PARTS = 8, 10, 10
NOTABLE = 0.05  # The share of rows that must pass the test. Chance gives a tenth of it.
NOTABLE_IN_CLASS, CLASS_QUERIES = 0.3, 60  # Where only one class has copies.
SAMPLE_ROWS = 5_000
MOST_TIES = 0.1  # The chance that two rows share a value, above which a column is too coarse.
LEVEL = 0.005
LEAST_STEP = 1.5  # From the farthest copy to the nearest other row, as a ratio of distances.
MOST_SPREAD = 2.0  # Of a row's distance from a copy, over that copy's from the next.


def find_near_copies(x: Floats, numbers: Sequence[int], labels: Ints, lots: Ints | None) -> Ints:
    """(n,) one number for the rows of x (n, d) that seem one part, by the columns `numbers`.

    Neighbours are sought within a row's class, since a small and tight class is no set of copies.
    If most copies share a lot, which keeps them together anyway, none is given.
    """
    rng, alone = np.random.default_rng(0), np.arange(len(x))
    asked = rng.permutation(alone[np.bincount(labels)[labels] > FEWEST_NEIGHBOURS])[:MOST_QUERIES]
    sample = rng.permutation(alone)[:SAMPLE_ROWS]
    columns = [j for j in rng.permutation(numbers) if _is_fine(x[sample, j])][:MOST_COLUMNS]
    if len(asked) < FEWEST_FOUND or not columns:
        return alone
    points = np.column_stack([_ranks(x[:, j], rng) for j in columns])
    lots = alone if lots is None else lots
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    classes = [own for own in classes if len(own) > FEWEST_NEIGHBOURS]
    found = [_test(points[own], np.flatnonzero(np.isin(own, asked)), lots[own]) for own in classes]
    if _is_notable(pooled := np.hstack(found), NOTABLE * len(asked)):
        return connect(len(x), np.hstack([own[_links(points[own], pooled[0])] for own in classes]))
    links = [np.empty((2, 0), np.int64)]
    for own in classes:  # Often only the rare bad parts were measured again.
        asked = rng.permutation(len(own))[:CLASS_QUERIES]
        if _is_notable(each := _test(points[own], asked, lots[own]), NOTABLE_IN_CLASS * len(asked)):
            links.append(own[_links(points[own], each[0])])
    return connect(len(x), np.hstack(links))


def connect(count: int, links: Ints) -> Ints:
    """(count,) one number for all the rows that the pairs in `links` (2, k) join."""
    graph = coo_array((np.ones(links.shape[1]), (links[0], links[1])), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _is_notable(found: Floats, fewest: float) -> bool:
    reaches, is_astray = found
    return bool(len(reaches) >= max(FEWEST_FOUND, fewest) and is_astray.mean() >= 0.5)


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


def _neighbours(points: Floats, asked: Ints) -> tuple[Floats, Ints]:
    """The distances (q, k) from the `asked` points to the nearest others, and which those are."""
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS + 1, len(points))).fit(points)
    distances, neighbours = search.kneighbors(points[asked])
    return np.maximum(distances[:, 1:], 1e-12), neighbours[:, 1:]


def _is_few(points: Floats, size: int) -> Bools:
    """(size,) the numbers of neighbours that may be copies, and no cluster of their class."""
    return np.arange(1, size + 1) * FEWEST_PARTS <= len(points)


def _test(points: Floats, asked: Ints, lots: Ints) -> Floats:
    """(2, k) of the `asked` points with copies: their reach, and if the next is in another lot."""
    if not len(asked):
        return np.empty((2, 0))
    distances, neighbours = _neighbours(points, asked)
    steps = np.diff(np.log(distances), axis=1)
    size = steps.shape[1]
    gaps = steps * np.arange(1, size + 1)
    wide = np.where((steps >= np.log(LEAST_STEP)) & _is_few(points, size), gaps, 0.0)
    last = wide.argmax(axis=1)
    # P(the widest gap is over a share g of their sum) ≤ size·(1 − g)^(size − 1)
    stands_out = wide.max(axis=1) > (1 - (LEVEL / size) ** (1 / (size - 1))) * gaps.sum(axis=1)
    # The copies of another part leave a gap too, but lie closer to one another.
    is_outsider = distances[:, 0] > MOST_SPREAD * _neighbours(points, neighbours[:, 0])[0][:, 0]
    found = distances[np.arange(len(asked)), last], lots[neighbours[:, 0]] != lots[asked]
    return np.array(found)[:, stands_out & ~is_outsider]


def _links(points: Floats, reaches: Floats) -> Ints:
    """(2, k) each point with the neighbours before its widest step, within the copies' reach.

    Once copies are known to be there, a row needs less proof than the test asks.
    """
    distances, neighbours = _neighbours(points, np.arange(len(points)))
    steps = np.diff(np.log(distances), axis=1)
    size = steps.shape[1]
    is_near = (distances[:, :-1] <= LEAST_STEP * np.quantile(reaches, 0.8)) & _is_few(points, size)
    gaps = np.where(is_near, steps * np.arange(1, size + 1) ** 0.5, 0)
    rows, places = np.nonzero(is_near & (np.arange(size) <= gaps.argmax(axis=1)[:, None]))
    return np.array([rows, neighbours[rows, places]])
