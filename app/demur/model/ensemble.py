"""C networks of one shape, evaluated together on stacked weights."""

from dataclasses import dataclass

import numpy as np

from demur.arrays import Floats
from demur.model.inputs import Singles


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
        values = inputs
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer:
                np.maximum(values, 0, out=values)
            values = values @ weight
            values += bias
        return values.astype(np.float64)
