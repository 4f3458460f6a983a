"""From an encoding to a short row of numbers.

Defects are small, and pooling hides them. So the row also describes the few patches that lie
farthest from a bank of good parts' patches, as in PatchCore (Roth et al., 2022).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats
from demur.pictures.encoder import Encoding, Singles

PREFIX = "image."
"""In front of the number of each feature that comes from a picture."""
FARTHEST = 4


@dataclass(frozen=True)
class Bank:
    """Patches (M, D) of good parts."""

    patches: Singles

    def distances(self, encoding: Encoding, barred: Bools | None = None) -> Singles:
        """(h, w) from each patch to the nearest in the bank that is not `barred` (M,)."""
        flat = encoding.patches.reshape(-1, encoding.patches.shape[2])
        if not flat.size:
            return np.empty((0, 0), np.float32)
        scores = flat @ self.patches.T
        scores -= (
            self._half_squares if barred is None else np.where(barred, np.inf, self._half_squares)
        )
        squares = np.vecdot(flat, flat) - 2 * scores.max(axis=1)
        return np.asarray(np.sqrt(squares.clip(min=0)).reshape(encoding.patches.shape[:2]))

    @cached_property
    def _half_squares(self) -> Singles:
        return np.asarray(np.vecdot(self.patches, self.patches) / 2)


def summarise(encoding: Encoding, distances: Singles) -> tuple[Singles, Singles]:
    """The whole picture and its farthest patches (2D,), and their distances with the mean one."""
    if not distances.size:
        return encoding.whole, distances.ravel()
    farthest = np.resize(np.argsort(-distances, axis=None, kind="stable")[:FARTHEST], FARTHEST)
    odd = encoding.patches.reshape(distances.size, -1)[farthest].mean(axis=0)
    return np.append(encoding.whole, odd), np.append(distances.ravel()[farthest], distances.mean())


@dataclass(frozen=True)
class Describer:
    """Turns an encoding into features.

    bank           (M, D) patches of good parts
    center, basis  (2D,) and (2D, k), which take a summary to its k coordinates
    heat           (2,) the distances at which the heat map begins, and at which it is full
    """

    bank: Singles
    center: Singles
    basis: Singles
    heat: Singles

    def describe(self, encoding: Encoding) -> tuple[Floats, list[list[float]] | None]:
        """The picture's features, and its heat map from 0 to 1."""
        distances = self._bank.distances(encoding)
        heat = np.interp(distances, self.heat, [0, 1]).round(2).tolist() if distances.size else None
        return self.features(*summarise(encoding, distances)), heat

    def features(self, summary: Singles, distances: Singles) -> Floats:
        """Rounded, so that the log spells them in few digits."""
        row = np.append((summary - self.center) @ self.basis, distances)
        return np.array([float(f"{value:.5g}") for value in row])

    @cached_property
    def _bank(self) -> Bank:
        return Bank(self.bank)
