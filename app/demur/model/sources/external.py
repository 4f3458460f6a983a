"""Another model's class probabilities, which stand in for the networks of a `--scores` model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.array_files import dump_fields, load_fields
from demur.model.criteria import OF_MEMBERS, Opinions
from demur.model.scores import Criterion
from demur.model.sources.networks import Networks
from demur.model.sources.protocol import Chunk, Output

COLUMNS = "given.safetensors"
# A single member would always agree with itself.
OF_ONE_MEMBER: frozenset[Criterion] = frozenset({"prob_mean", "logit_mean"})
LEAST = 1e-12  # So that a probability of 0 has a logit.


@dataclass(frozen=True)
class ExternalScores:
    """columns  (C, N) the feature that holds each member's probability of each class"""

    name: ClassVar[str] = Networks.name
    file_names: ClassVar[tuple[str, ...]] = (COLUMNS,)
    prior_weight: ClassVar[float] = Networks.prior_weight
    floor: ClassVar[float] = Networks.floor

    columns: Ints

    @property
    def members(self) -> int:
        return len(self.columns)

    @property
    def values_per_row(self) -> int:
        return self.columns.size

    def evaluate(self, chunk: Chunk) -> Output:
        opinions = Opinions(self.logits(chunk.x), OF_MEMBERS if self.members > 1 else OF_ONE_MEMBER)
        return Output(opinions.mean, opinions)

    def logits(self, x: Floats) -> Floats:
        """(n, d) → (C, n, N), finite for any input. A softmax makes each set sum to 1 again."""
        probabilities = np.fmin(np.fmax(x[:, self.columns], LEAST), 1.0)
        return np.ascontiguousarray(np.log(probabilities).swapaxes(0, 1))

    def write(self) -> dict[str, bytes]:
        return {COLUMNS: dump_fields(self)}

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        return load_fields(cls, files[COLUMNS])
