"""The ensemble of networks, with the encoding of its inputs."""

import math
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

# Up to this many multiplications, OpenBLAS can multiply two matrices without first copying them.
_SMALL_PRODUCT = 10**6
_ROW_STEP = 4  # It rounds the rows beyond a multiple of this in another way.
_VALUES_AT_ONCE = 2**17  # Of a layer's outputs, which should stay in the cache.
_CACHE_LINE = 64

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
        """(n, inputs) → (C, n, N). A few members at a time run on all rows, in small blocks."""
        rows, blocks = len(inputs), self._blocks(inputs)
        *hidden, (last_weight, last_bias) = self._layers
        logits = np.empty((self.members, *blocks.shape[:2], last_weight.shape[-1]), np.float32)
        size = max(1, _VALUES_AT_ONCE // (max(rows, 1) * last_weight.shape[-2]))
        for first in range(0, self.members, size):
            members, values = slice(first, first + size), blocks
            for weight, bias in hidden:
                values = values @ weight[members]
                np.maximum(values, -bias[members], out=values)
            np.matmul(values, last_weight[members], out=logits[members])
        logits += last_bias
        return logits.reshape(self.members, -1, logits.shape[-1])[:, :rows].astype(np.float64)

    def _blocks(self, inputs: Singles) -> Singles:
        """(n, inputs) → (blocks, rows, inputs), with the last block filled up with zeros."""
        count = max(1, math.ceil(len(inputs) / self._block_rows))
        rows = math.ceil(len(inputs) / count / _ROW_STEP) * _ROW_STEP
        blocks = np.zeros((count, rows, inputs.shape[1]), np.float32)
        blocks.reshape(-1, inputs.shape[1])[: len(inputs)] = inputs
        return blocks

    @cached_property
    def _block_rows(self) -> int:
        """The most that keep every product small, if that is not too few to be worth it."""
        largest = max(weight[0].size for weight in self.weights)
        return next((rows for rows in (64, 32, 16) if rows * largest <= _SMALL_PRODUCT), 128)

    @cached_property
    def _layers(self) -> list[tuple[Singles, Singles]]:
        """Weights and biases with an axis for the blocks, each bias carried into the next layer's.

        ReLU(v + b) = max(v, −b) + b, so a hidden layer needs one pass over its outputs, not two.
        """
        layers, carried = [], np.zeros((1, self.weights[0].shape[1]))
        for weight, bias in zip(self.weights, self.biases, strict=True):
            carried = carried @ weight + bias
            layers.append((_aligned(weight[:, None]), _aligned(carried[:, None])))
        return layers


def _aligned(values: Singles | Floats) -> Singles:
    """A 32-bit copy that starts on a cache line. Otherwise a small product takes twice as long."""
    room = np.empty(values.size + _CACHE_LINE, np.float32)
    start = -room.ctypes.data % _CACHE_LINE // room.itemsize
    copy = room[start : start + values.size].reshape(values.shape)
    copy[...] = values
    return copy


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
        """A layer's inputs or the logits: hidden layers exist for few members at a time."""
        widest = max(int(weight.shape[1]) for weight in self.ensemble.weights)
        return max(widest, self.ensemble.biases[-1].size)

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
