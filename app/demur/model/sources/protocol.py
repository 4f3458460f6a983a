"""What a source takes, what it gives, and what a scorer and a bundle ask of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

from demur.arrays import Bools, Floats
from demur.model.scoring.criteria import Opinions


@dataclass(frozen=True)
class Chunk:
    """Some rows, (n, d) in each of the forms that sources share.

    x        encoded, with NaN for a missing value
    z        standardised, with 0 for a missing value; x itself in a model with no scaler
    imputed  x, with the mean for a missing number that every train row had
    missing  where x is NaN, or None if it is nowhere
    """

    x: Floats
    z: Floats
    imputed: Floats
    missing: Bools | None = None


@dataclass(frozen=True)
class Output:
    """What one source says of n rows.

    posterior    (n, N)
    opinions     of its members, from the source that gives the criteria
    log_density  (n,) from the source that gives novelty
    """

    posterior: Floats
    opinions: Opinions | None = None
    log_density: Floats | None = None


class Source(Protocol):
    """A fitted, immutable and thread-safe classifier. `scorer.SOURCES` lists every kind.

    name          of its posterior
    file_names    its files in a bundle
    prior_weight  its weight in the blend before the tune rows are seen, relative to the others'
    floor         what the blend adds to its probabilities
    """

    name: ClassVar[str]
    file_names: ClassVar[tuple[str, ...]]
    prior_weight: ClassVar[float]
    floor: ClassVar[float]

    @property
    def values_per_row(self) -> int:
        """The size of one row in its widest temporary array, which bounds a chunk's rows."""

    def evaluate(self, chunk: Chunk) -> Output: ...

    def write(self) -> dict[str, bytes]:
        """The content of each of `file_names`."""

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        """The source that `write` wrote, from all the files of its bundle."""
