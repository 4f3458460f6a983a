"""Finds the pictures that show one part, shot several times.

Among different parts, the distances to a picture's neighbours grow smoothly. Its near-duplicates
leave a step in them. That is sought in two views: the encoder's, which forgives a shift or a turn,
and a small grey copy's, which tells apart parts that the encoder finds alike.

Pictures that look so alike share a split, which costs nothing. They count as one part only if their
pixels bear that out.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from demur.arrays import Ints
from demur.pictures.encoder import Singles
from demur.training.pictures.likeness import resized, show_one_part
from demur.training.splits.near_copies import connect

_MOST_SHOTS = 16
_LEAST_STEP = 2.0  # From the farthest copy to the nearest other part, as a ratio of distances.
_SLIGHT_STEP = 1.25  # Enough for a look at the pixels. A shot that has moved leaves no more.
_MOST_DISTANCE = 0.35  # Of a copy, as a share of the median distance between any two pictures.
_COARSE = 32  # The side of the grey copy.
# Beyond this share of the pictures, it is the practice to shoot a part again. All then count as
# shots, since a turned or relit part would fail the test on its pixels.
_MOST_LOOK_ALIKES = 1 / 3


class Groups(NamedTuple):
    """(n,) one number for all pictures that look `alike`, and one for all shots of a part."""

    alike: Ints
    parts: Ints


def group_copies(wholes: Singles, sketch: Callable[[int], Singles]) -> Groups:
    """From the pictures' encodings (n, D) and their sketches."""
    count = len(wholes)
    flat = np.array([resized(sketch(row), _COARSE, _COARSE).ravel() for row in range(count)])
    flat -= flat.mean(axis=1, keepdims=True)
    flat /= np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6  # So that exposure does not count.
    _, first, of = np.unique(wholes, axis=0, return_index=True, return_inverse=True)
    strong = [*enumerate(first[of].tolist()), *_links(wholes), *_links(flat)]
    alike = connect(count, np.array(strong).T)
    if (np.bincount(alike)[alike] > 1).mean() > _MOST_LOOK_ALIKES:
        return Groups(alike, alike)
    parts = np.arange(count)
    links = *strong, *_links(flat, _SLIGHT_STEP)
    for one, other in sorted({tuple(sorted(pair)) for pair in links}):
        if parts[one] != parts[other] and show_one_part(sketch(one), sketch(other)):
            parts[parts == parts[other]] = parts[one]
    return Groups(connect(count, np.array([*strong, *enumerate(parts)]).T), parts)


def _links(points: Singles, least_step: float = _LEAST_STEP) -> Iterator[tuple[int, int]]:
    """The pairs of which each lies before the other's step."""
    count = min(_MOST_SHOTS, len(points) // 2)
    if count < 2:
        return
    distances, neighbours = NearestNeighbors(n_neighbors=count).fit(points).kneighbors()
    others = points[np.random.default_rng(0).permutation(len(points))]
    typical = float(np.median(np.linalg.norm(points - others, axis=1))) + 1e-12
    steps = distances[:, 1:] / np.maximum(distances[:, :-1], 1e-3 * typical)
    is_step = (steps >= least_step) & (distances[:, :-1] <= _MOST_DISTANCE * typical)
    before = np.logical_or.accumulate(is_step[:, ::-1], axis=1)[:, ::-1]
    before |= distances[:, :-1] <= 1e-3 * typical
    near = {(int(row), int(neighbours[row, place])) for row, place in np.argwhere(before)}
    yield from (
        pair
        for pair in sorted(near)
        if pair[::-1] in near or (points[pair[0]] == points[pair[1]]).all()
    )
