"""MLServer's runtime for a bundle's networks alone. It runs in the peer's environment."""

from pathlib import Path

import numpy as np
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse
from safetensors.numpy import load_file

CHUNK_ROWS = 128


class Networks(MLModel):
    """Complete rows of numbers → the members' mean probabilities, on stacked weights."""

    async def load(self) -> bool:
        bundle = Path(self.settings.parameters.uri)
        scaler, inputs, ensemble = (
            load_file(bundle / f"{name}.safetensors") for name in ("scaler", "inputs", "ensemble")
        )
        # The scaler is folded into the ramps, which leaves one product and one sum.
        self.columns, self.reaches = inputs["ramp_columns"], np.float32(inputs["ramp_reaches"])
        center, scale = scaler["center"][self.columns], scaler["scale"][self.columns]
        self.slopes = inputs["ramp_slopes"] / scale
        self.middles = center + inputs["ramp_middles"] * scale
        layers = range(len(ensemble) // 2)
        self.layers = [(ensemble[f"weights.{i}"], ensemble[f"biases.{i}"]) for i in layers]
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        x = NumpyCodec.decode_input(payload.inputs[0])
        chunks = [self.mean(x[i : i + CHUNK_ROWS]) for i in range(0, len(x), CHUNK_ROWS)]
        output = NumpyCodec.encode_output("probabilities", np.concatenate(chunks))
        return InferenceResponse(model_name=self.name, outputs=[output])

    def mean(self, x: np.ndarray) -> np.ndarray:
        ramps = np.float32((x.take(self.columns, axis=1) - self.middles) * self.slopes)
        values = np.minimum(np.maximum(ramps, -self.reaches), self.reaches)
        for layer, (weight, bias) in enumerate(self.layers):
            if layer:
                np.maximum(values, 0, out=values)
            values = values @ weight
            values += bias
        values = np.exp(values - values.max(axis=2, keepdims=True))
        return (values / values.sum(axis=2, keepdims=True)).mean(axis=0)
