"""Gradient-boosted trees."""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from demur.arrays import Floats
from demur.model.sources.booster import CONTRIBUTIONS, PROBABILITIES, Booster
from demur.model.sources.protocol import Chunk, Output

TREES = "trees.txt"


class Trees:
    """A booster in LightGBM's text form. Scoring is thread-safe and uses one thread."""

    name: ClassVar[str] = "trees"
    file_names: ClassVar[tuple[str, ...]] = (TREES,)
    prior_weight: ClassVar[float] = 0.22
    floor: ClassVar[float] = 1e-6

    def __init__(self, text: str) -> None:
        self.text = text
        self._booster = Booster(text, PROBABILITIES)

    def __reduce__(self) -> tuple[type["Trees"], tuple[str]]:
        """A copy, here or in another process, loads a booster of its own."""
        return Trees, (self.text,)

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
