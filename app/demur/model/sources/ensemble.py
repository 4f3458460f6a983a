"""C networks of one shape, evaluated together on stacked weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Floats
from demur.model.scoring.inputs import Singles

# Members and rows run in blocks, so that weights and activations stay in the cache.
BLOCK_ROWS = 128
BLOCK_VALUES = 2**16
_ZEROS = np.zeros(BLOCK_VALUES, np.float32)


@dataclass(frozen=True)
class Ensemble:
    """Perceptrons with ReLU between their layers.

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
