"""The classes' Gaussian mixtures, with the projection into their space."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from demur.model.bundle.array_files import dump_fields, load_fields
from demur.model.sources.mixtures import Mixtures, Projection
from demur.model.sources.protocol import Chunk, Output

PROJECTION, MIXTURES = "projection.safetensors", "mixtures.safetensors"
_NO_DENSITY = -1e300


@dataclass(frozen=True)
class Densities:
    """The source of the `mixture` posterior and of novelty."""

    name: ClassVar[str] = "mixture"
    file_names: ClassVar[tuple[str, ...]] = (PROJECTION, MIXTURES)
    prior_weight: ClassVar[float] = 0.1
    floor: ClassVar[float] = 1e-4

    projection: Projection
    mixtures: Mixtures

    @property
    def values_per_row(self) -> int:
        return self.mixtures.means.size

    def evaluate(self, chunk: Chunk) -> Output:
        missing = self.projection.select_missing(chunk.missing)
        points, log_rest = self.projection.project(chunk.z, missing)
        unfilled = None if self.projection.left_out else missing
        posterior, log_density = self.mixtures.evaluate(points, unfilled)
        log_density += log_rest
        if chunk.missing is not None:
            # With nothing to integrate over, a dead sensor would pass for an ordinary row.
            log_density[chunk.missing.all(axis=1)] = _NO_DENSITY
        return Output(posterior, log_density=log_density)

    def write(self) -> dict[str, bytes]:
        return {PROJECTION: dump_fields(self.projection), MIXTURES: dump_fields(self.mixtures)}

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        projection = load_fields(Projection, files[PROJECTION])
        return cls(projection, load_fields(Mixtures, files[MIXTURES]))
