"""The two sources that LightGBM evaluates: gradient-boosted trees, and a forest."""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from demur.arrays import Floats, Ints
from demur.model.files import dump_arrays, load_arrays
from demur.model.sources.booster import CONTRIBUTIONS, LEAVES, PROBABILITIES, Booster
from demur.model.sources.protocol import Chunk, Output

TREES = "trees.txt"

SPLITS, VOTES = "forest.txt", "forest.safetensors"
LEAF_VOTES = 255  # What each leaf shares out among the classes, before rounding.


class Trees:
    """Boosted trees in LightGBM's text form. Scoring is thread-safe and uses one thread."""

    name: ClassVar[str] = "trees"
    file_names: ClassVar[tuple[str, ...]] = (TREES,)
    prior_weight: ClassVar[float] = 0.22
    floor: ClassVar[float] = 1e-6

    def __init__(self, text: str) -> None:
        self.text = text
        self._booster = Booster(text, PROBABILITIES)

    @property
    def values_per_row(self) -> int:
        return self._booster.outputs

    def evaluate(self, chunk: Chunk) -> Output:
        """LightGBM reads a missing number as 0 if its train rows had none, so it gets the mean."""
        return Output(self.posterior(chunk.imputed))

    def write(self) -> dict[str, bytes]:
        return {TREES: self.text.encode()}

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        return cls(files[TREES].decode())

    def posterior(self, x: Floats) -> Floats:
        """(n, d) → (n, N)."""
        out = self._booster.predict(x)
        # A booster for two classes gives the second one's probability alone.
        return np.concatenate([1 - out, out], axis=1) if out.shape[1] == 1 else out

    def contributions(self, row: Floats) -> Floats:
        """(N, d) what each feature of a row (d,) adds to each class's logit, by TreeSHAP."""
        out = self._explainer.predict(row[None]).reshape(-1, len(row) + 1)[:, :-1]
        return np.concatenate([0 * out, out]) if len(out) == 1 else out

    @cached_property
    def _explainer(self) -> Booster:
        return Booster(self.text, CONTRIBUTIONS)


class Forest:
    """T extremely randomised trees. LightGBM finds a row's leaves, and their votes are added.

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
