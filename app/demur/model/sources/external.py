"""Another model's class probabilities, which stand in for the networks of a `--scores` model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.files import dump_arrays, dump_fields, load_arrays, load_fields
from demur.model.scoring.criteria import OF_MEMBERS, Opinions
from demur.model.scoring.logspace import softmax
from demur.model.scoring.scores import Criterion
from demur.model.sources.networks import Networks
from demur.model.sources.protocol import Chunk, Output

COLUMNS, TAILS = "given.safetensors", "tails.safetensors"
# A single member would always agree with itself.
OF_ONE_MEMBER: frozenset[Criterion] = frozenset({"prob_mean", "logit_mean"})
LEAST = 1e-12  # So that a probability of 0 has a logit.


@dataclass(frozen=True)
class Tails:
    """How to read a model that gives probabilities between 0 and `LEAST`.

    least        (C, N) stands in for `LEAST`, for each member and class
    temperature  (1,) divides the logits for the criteria, most of which would otherwise take
                 every probability within 1e-16 of 1 for the same
    """

    least: Floats
    temperature: Floats


@dataclass(frozen=True)
class ExternalScores:
    """`columns` (C, N) gives the feature that holds each member's probability of each class.

    The tails have a file of their own, so that a demur that cannot apply them refuses the bundle.
    """

    name: ClassVar[str] = Networks.name
    file_names: ClassVar[tuple[str, ...]] = (COLUMNS, TAILS)
    prior_weight: ClassVar[float] = Networks.prior_weight
    floor: ClassVar[float] = Networks.floor

    columns: Ints
    tails: Tails | None = None

    @property
    def members(self) -> int:
        return len(self.columns)

    @property
    def values_per_row(self) -> int:
        return self.columns.size

    def evaluate(self, chunk: Chunk) -> Output:
        logits, offered = self.logits(chunk.x), OF_MEMBERS if self.members > 1 else OF_ONE_MEMBER
        if self.tails:
            cooled = Opinions(logits / self.tails.temperature, offered)
            return Output(softmax(logits).mean(axis=0), cooled)
        opinions = Opinions(logits, offered)
        return Output(opinions.mean, opinions)

    def logits(self, x: Floats) -> Floats:
        """(n, d) → (C, n, N), finite for any input. A softmax makes each set sum to 1 again."""
        least = self.tails.least if self.tails else LEAST
        probabilities = np.fmin(np.fmax(x[:, self.columns], least), 1.0)
        return np.ascontiguousarray(np.log(probabilities).swapaxes(0, 1))

    def write(self) -> dict[str, bytes]:
        files = {COLUMNS: dump_arrays({"columns": self.columns})}
        return files | {TAILS: dump_fields(self.tails)} if self.tails else files

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        tails = load_fields(Tails, files[TAILS]) if TAILS in files else None
        return cls(load_arrays(files[COLUMNS])["columns"], tails)
