"""A forest of extremely randomised trees, whose leaves vote for classes."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from demur.arrays import Floats, Ints
from demur.model.bundle.array_files import dump_arrays, load_arrays
from demur.model.sources.booster import LEAVES, Booster
from demur.model.sources.protocol import Chunk, Output

SPLITS, VOTES = "forest.txt", "forest.safetensors"
LEAF_VOTES = 255  # What each leaf shares out among the classes, before rounding.


class Forest:
    """LightGBM finds a row's leaf in each of T trees, and their votes are added.

    text    the trees' splits, in LightGBM's text form
    votes   (leaves, N) of every tree's leaves in turn. Whole numbers add up alike in any batch
    starts  (T,) where each tree's leaves begin in `votes`
    """

    name: ClassVar[str] = "forest"
    file_names: ClassVar[tuple[str, ...]] = (SPLITS, VOTES)
    prior_weight: ClassVar[float] = 0.23
    floor: ClassVar[float] = 3e-3  # A few dozen trees cannot tell smaller chances apart.

    def __init__(self, text: str, votes: NDArray[np.uint8], starts: Ints) -> None:
        self.text, self.votes, self.starts = text, votes, starts
        self._booster = Booster(text, LEAVES)

    def __reduce__(self) -> tuple[type["Forest"], tuple[object, ...]]:
        """A copy, here or in another process, loads a booster of its own."""
        return Forest, (self.text, self.votes, self.starts)

    @property
    def values_per_row(self) -> int:
        """The leaves, or their votes, eight of which take the room of a float."""
        return len(self.starts) * max(1, int(self.votes.shape[1]) // 8)

    def evaluate(self, chunk: Chunk) -> Output:
        return Output(self.posterior(chunk.imputed))

    def write(self) -> dict[str, bytes]:
        arrays = dump_arrays({"votes": self.votes, "starts": self.starts})
        return {SPLITS: self.text.encode(), VOTES: arrays}

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        return cls(files[SPLITS].decode(), **load_arrays(files[VOTES]))

    def posterior(self, x: Floats) -> Floats:
        """(n, d) → (n, N)."""
        leaves = self._booster.predict(x).astype(np.intp)
        leaves += self.starts
        votes = self.votes.take(leaves.T, axis=0).sum(axis=0, dtype=np.uint32)
        posterior: Floats = votes / votes.sum(axis=1, keepdims=True)
        return posterior
