"""Finds the pictures that show one part, shot several times.

Among different parts, the distances to a picture's neighbours grow smoothly. Its near-duplicates
leave a step in them. That is sought in two views: the encoder's, which forgives a shift or a turn,
and a small grey copy's, which tells apart parts that the encoder finds alike.

Pictures that look so alike share a split, which costs nothing. They count as one part only if their
pixels bear that out. Once they are aligned and lit alike, shots of one part differ by the sensor's
noise, which is white. Different parts differ by spots and lines, as two wafers from one ingot do.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates
from sklearn.neighbors import NearestNeighbors

from demur.arrays import Ints
from demur.pictures.encoder import Singles
from demur.training.splits.near_copies import connect

_MOST_SHOTS = 16
_LEAST_STEP = 2.0  # From the farthest copy to the nearest other part, as a ratio of distances.
_SLIGHT_STEP = 1.25  # Enough for a look at the pixels. A shot that has moved leaves no more.
_MOST_DISTANCE = 0.35  # Of a copy, as a share of the median distance between any two pictures.
_COARSE = 32  # The side of the grey copy.
# Beyond this share of the pictures, it is the practice to shoot a part again. All then count as
# shots, since a turned or relit part would fail the test on its pixels.
_MOST_LOOK_ALIKES = 1 / 3

_SIDE, _LEAST_SIDE = 128, 16
# White noise has this much power in `_detail`, for each unit that it has in the finest band.
_NOISE_IN_DETAIL = 0.075
_NOISE_ALLOWED = 1.5  # Times that, since resampling and JPEG smooth the noise.
_MOST_UNEXPLAINED = 1e-3  # As a share of the power of the picture's own detail.
_MOST_NOISE = 0.5  # Likewise. Pictures that are mostly noise have nothing to know a part by.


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


def draw_sketch(pixels: Image.Image) -> NDArray[np.uint8]:
    """A small grey copy. None is enlarged much, which would smooth its noise."""
    width, height = (min(max(side, _LEAST_SIDE), _SIDE) for side in pixels.size)
    return np.asarray(pixels.convert("L").resize((width, height), Image.Resampling.LANCZOS))


def resized(sketch: Singles, height: int, width: int) -> Singles:
    return np.asarray(Image.fromarray(sketch).resize((width, height), Image.Resampling.LANCZOS))


def show_one_part(first: Singles, second: Singles) -> bool:
    """Whether two sketches differ by no more than a small move, the light, the focus and noise."""
    height, width = np.minimum(first.shape, second.shape).tolist()
    first, second = (resized(each, height, width) for each in (first, second))
    if np.array_equal(first, second):
        return True
    down, across = np.mgrid[:height, :width] / [[[height]], [[width]]] - 0.5
    second = _aligned(first, second, np.stack([np.ones_like(down), down, across]))
    forms = second, second**2 / 255, second * down, second * across, gaussian_filter(second, 1)
    known, wanted = np.array([_inner(_detail(each)) for each in forms]).T, _inner(_detail(first))
    unexplained = wanted - known @ np.linalg.lstsq(known, wanted)[0]
    rest = first - second * wanted.std() / (known[:, 0].std() + 1e-9)
    noise = _NOISE_IN_DETAIL * _inner(rest - gaussian_filter(rest, 1)).var()
    allowed = min(_NOISE_ALLOWED * noise, _MOST_NOISE * wanted.var())
    return bool(unexplained.var() <= allowed + _MOST_UNEXPLAINED * wanted.var())


def _aligned(fixed: Singles, moving: Singles, basis: NDArray[Any]) -> NDArray[Any]:
    """`moving` under the affine map that best matches `fixed`: Lucas–Kanade, from coarse to fine.

    `basis` (3, h, w) holds 1 and each pixel's coordinates.
    """
    grid, move = np.indices(fixed.shape), np.zeros((2, 3))

    def moved(values: NDArray[Any], order: Literal[1, 3]) -> NDArray[Any]:
        places = grid + np.tensordot(move, basis, 1)
        return np.asarray(map_coordinates(values, places, order=order, mode="nearest"))

    for scale in (4, 2, 1):
        wanted, detail = _inner(_detail(fixed, scale)), _detail(moving, scale)
        for _ in range(4):
            now = moved(detail, 1)
            slopes = [_inner(slope * each) for slope in np.gradient(now) for each in basis]
            terms = np.array([*slopes, _inner(now)])
            *step, gain = np.linalg.lstsq(terms @ terms.T, terms @ wanted)[0]
            move += np.reshape(step, (2, 3)) / max(gain, 0.2)
    return moved(moving, 3)


def _detail(values: NDArray[Any], scale: float = 1) -> NDArray[Any]:
    return np.asarray(gaussian_filter(values, scale) - gaussian_filter(values, 3 * scale))


def _inner(values: NDArray[Any]) -> NDArray[Any]:
    """Flat, and without the edges, which a move brings into view."""
    down, across = (side // 8 for side in values.shape)
    return values[down:-down, across:-across].ravel()
