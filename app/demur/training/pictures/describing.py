"""Fits the bank of good patches and the projection, on the train pictures alone."""

from collections.abc import Callable

import numpy as np
from sklearn.utils.extmath import randomized_svd

from demur.arrays import Floats, Ints
from demur.pictures.describer import Bank, Describer, summarise
from demur.pictures.encoder import Encoding, Singles

BANK_PATCHES, COMPONENTS = 4096, 96
_MOST_GOOD_PICTURES = 1024


def fit_describer(
    read: Callable[[int], Encoding],
    parts: Ints,
    train: Ints,
    good: Ints,
    seed: int,
    progress: Callable[[float], None],
) -> tuple[Describer, Floats]:
    """The describer, and the features (n, k) of every picture.

    `parts` (n,) are equal for shots of one part. A picture is scored without the patches of its own
    part, or it would seem better than a new one.
    """
    bank, owners = _draw_bank(read, parts, good, np.random.default_rng(seed))
    summaries, distances, usual = [], [], []
    is_good = np.isin(np.arange(len(parts)), good)
    for row, part in enumerate(parts):
        encoding, own = read(row), owners == part
        found = bank.distances(encoding, own if own.any() and not own.all() else None)
        summary, farthest = summarise(encoding, found)
        summaries.append(summary)
        distances.append(farthest)
        if is_good[row] and found.size:
            usual.append((np.quantile(found, 0.95), found.max()))
        progress((row + 1) / len(parts))
    center, basis = _principal_axes(np.array([summaries[row] for row in train]), seed)
    low, high = np.median(usual, axis=0) if usual else (0, 1)
    heat = np.array([low, 2 * high - low + 1e-6], np.float32)
    describer = Describer(bank.patches, center, basis, heat)
    return describer, np.array(list(map(describer.features, summaries, distances)))


def _draw_bank(
    read: Callable[[int], Encoding], parts: Ints, good: Ints, rng: np.random.Generator
) -> tuple[Bank, Ints]:
    """As many random patches from each good picture, with the part that each is from."""
    chosen = rng.permutation(good)[:_MOST_GOOD_PICTURES].tolist()
    drawn: list[Singles] = []
    for row in chosen:
        patches = read(row).patches
        shuffled = rng.permutation(patches.reshape(-1, patches.shape[2]))
        drawn.append(shuffled[: BANK_PATCHES // len(chosen)].copy())
    return Bank(np.concatenate(drawn)), np.repeat(parts[chosen], len(drawn[0]))


def _principal_axes(summaries: Singles, seed: int) -> tuple[Singles, Singles]:
    """A small table gets fewer, since the mixtures need several rows for each."""
    center = summaries.mean(axis=0)
    count = min(COMPONENTS, max(2, len(summaries) // 10), *summaries.shape)
    _, sizes, axes = randomized_svd(summaries - center, count, random_state=seed)
    return center, np.ascontiguousarray(axes[sizes >= 1e-4 * sizes[0]].T, np.float32)
