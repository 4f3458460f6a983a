"""Finds the pictures that show one part, shot several times.

Among different parts, the distances to a picture's neighbours grow smoothly. Its near-duplicates
leave a step in them. That is sought in two views: the encoder's, which forgives a shift or a turn,
and a small grey copy's, which tells apart parts that the encoder finds alike.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from demur.arrays import Ints
from demur.pictures.encoder import Singles

_MOST_SHOTS = 16
_LEAST_STEP = 2.0  # From the farthest copy to the nearest other part, as a ratio of distances.
_MOST_DISTANCE = 0.35  # Of a copy, as a share of the median distance between any two pictures.


def group_copies(wholes: Singles, sketches: Singles) -> Ints:
    """(n,) one number for all shots of a part, from their encodings (n, D) and grey copies."""
    flat = sketches.reshape(len(sketches), -1)
    flat = flat - flat.mean(axis=1, keepdims=True)
    flat /= np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6  # So that exposure does not count.
    links = [*_links(wholes), *_links(flat)]
    return connect(len(wholes), links)


def connect(count: int, links: Sequence[tuple[int, int]]) -> Ints:
    ends = np.array(links, np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (ends[0], ends[1])), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def merge_lots(parts: Ints, lots: Ints) -> Ints:
    """(n,) the lots, of which any that share a part have become one."""
    firsts = (np.unique(each, return_index=True, return_inverse=True) for each in (parts, lots))
    return connect(len(parts), [pair for _, first, of in firsts for pair in enumerate(first[of])])


def _links(points: Singles) -> Iterator[tuple[int, int]]:
    """The pairs of which each lies before the other's step."""
    count = min(_MOST_SHOTS, len(points) // 2)
    if count < 2:
        return
    distances, neighbours = NearestNeighbors(n_neighbors=count).fit(points).kneighbors()
    others = points[np.random.default_rng(0).permutation(len(points))]
    typical = float(np.median(np.linalg.norm(points - others, axis=1))) + 1e-12
    steps = distances[:, 1:] / np.maximum(distances[:, :-1], 1e-3 * typical)
    is_step = (steps >= _LEAST_STEP) & (distances[:, :-1] <= _MOST_DISTANCE * typical)
    before = np.logical_or.accumulate(is_step[:, ::-1], axis=1)[:, ::-1]
    before |= distances[:, :-1] <= 1e-3 * typical
    near = {(int(row), int(neighbours[row, place])) for row, place in np.argwhere(before)}
    yield from (
        pair
        for pair in sorted(near)
        if pair[::-1] in near or (points[pair[0]] == points[pair[1]]).all()
    )
