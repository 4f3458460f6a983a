"""The ensemble of networks, with the encoding of its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from demur.model.bundle.array_files import dump_arrays, dump_fields, load_arrays, load_fields
from demur.model.scoring.criteria import Opinions
from demur.model.scoring.inputs import NetworkInputs
from demur.model.sources.ensemble import Ensemble
from demur.model.sources.protocol import Chunk, Output

INPUTS, ENSEMBLE = "inputs.safetensors", "ensemble.safetensors"


@dataclass(frozen=True)
class Networks:
    """The source of the `ensemble` posterior and of the criteria."""

    name: ClassVar[str] = "ensemble"
    file_names: ClassVar[tuple[str, ...]] = (INPUTS, ENSEMBLE)
    prior_weight: ClassVar[float] = 0.45
    floor: ClassVar[float] = 1e-6

    inputs: NetworkInputs
    ensemble: Ensemble

    @property
    def values_per_row(self) -> int:
        """The inputs or the logits: hidden layers exist only for a block of rows at a time."""
        return max(int(self.ensemble.weights[0].shape[1]), self.ensemble.biases[-1].size)

    def evaluate(self, chunk: Chunk) -> Output:
        opinions = Opinions(self.ensemble.logits(self.inputs.expand(chunk.x, chunk.z)))
        return Output(opinions.mean, opinions)

    def write(self) -> dict[str, bytes]:
        weights = {f"weights.{i}": weight for i, weight in enumerate(self.ensemble.weights)}
        biases = {f"biases.{i}": bias for i, bias in enumerate(self.ensemble.biases)}
        return {INPUTS: dump_fields(self.inputs), ENSEMBLE: dump_arrays(weights | biases)}

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        arrays = load_arrays(files[ENSEMBLE])
        layers = range(len(arrays) // 2)
        ensemble = Ensemble(
            tuple(arrays[f"weights.{i}"] for i in layers),
            tuple(arrays[f"biases.{i}"] for i in layers),
        )
        return cls(load_fields(NetworkInputs, files[INPUTS]), ensemble)
