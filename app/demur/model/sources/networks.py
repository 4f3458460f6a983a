"""The ensemble of networks, with the encoding of its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from demur.arrays import Floats
from demur.model.files import dump_arrays, dump_fields, load_arrays, load_fields
from demur.model.scoring.criteria import Opinions
from demur.model.scoring.inputs import NetworkInputs, Singles
from demur.model.sources.protocol import Chunk, Output

# Members and rows run in blocks, so that weights and activations stay in the cache.
BLOCK_ROWS = 128
BLOCK_VALUES = 2**16
_ZEROS = np.zeros(BLOCK_VALUES, np.float32)

INPUTS, ENSEMBLE = "inputs.safetensors", "ensemble.safetensors"


@dataclass(frozen=True)
class Ensemble:
    """C perceptrons of one shape, with ReLU between their layers, run on stacked weights.

    weights  (C, inputs, outputs) for each layer
    biases   (C, 1, outputs) for each layer
    """

    weights: tuple[Singles, ...]
    biases: tuple[Singles, ...]

    @property
    def members(self) -> int:
        return len(self.weights[0])

    def logits(self, inputs: Singles) -> Floats:
        """(n, inputs) → (C, n, N)."""
        rows_at_once = min(max(len(inputs), 1), BLOCK_ROWS)
        size = max(1, BLOCK_VALUES // (self._width * rows_at_once))
        if size >= self.members and len(inputs) <= BLOCK_ROWS:
            return self._forward(inputs, slice(None)).astype(np.float64)
        logits = np.empty((self.members, len(inputs), self.weights[-1].shape[2]))
        for members in _slices(self.members, size):
            for rows in _slices(len(inputs), BLOCK_ROWS):
                logits[members, rows] = self._forward(inputs[rows], members)
        return logits

    def _forward(self, values: Singles, members: slice) -> Singles:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer:
                _relu(values)
            values = values @ weight[members]
            values += bias[members]
        return values

    @cached_property
    def _width(self) -> int:
        return max(int(weight.shape[2]) for weight in self.weights)


def _slices(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]


def _relu(values: Singles) -> None:
    """In place. numpy's maximum is much faster with an array of zeros as with a scalar."""
    zeros = _ZEROS[: values.size].reshape(values.shape) if values.size <= len(_ZEROS) else 0
    np.maximum(values, zeros, out=values)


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
