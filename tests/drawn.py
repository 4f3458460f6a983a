"""A tiny encoder, and pictures in the forms that cameras save."""

import io

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import demur
from tests.shared import made_once


def tiny_encoder(path, size=64):
    """Random filters, pooled into a map of 8 by 8 patches."""
    filters = np.random.default_rng(0).standard_normal((24, 3, 3, 3)).astype(np.float32)
    filters -= filters.mean(axis=(1, 2, 3), keepdims=True)
    nodes = [
        helper.make_node("Conv", ["pixels", "filters"], ["edges"], pads=[1] * 4),
        helper.make_node("MaxPool", ["edges"], ["map"], kernel_shape=[8, 8], strides=[8, 8]),
    ]
    pixels = helper.make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, [1, 3, size, size])
    patches = helper.make_tensor_value_info("map", onnx.TensorProto.FLOAT, None)
    weights = [numpy_helper.from_array(filters, "filters")]
    graph = helper.make_graph(nodes, "tiny", [pixels], [patches], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def plate(is_marked, seed):
    """A grey plate under uneven light. A marked one has a dark spot near its top left."""
    rng = np.random.default_rng(seed)
    light = Image.fromarray(rng.integers(130, 220, (4, 4), np.uint8)).resize(
        (64, 64), Image.BICUBIC
    )
    values = np.asarray(light) + rng.normal(0, 3, (64, 64))
    values[10:14, 18:22] -= is_marked * rng.uniform(20, 110)
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def write_plates(folder, count):
    for number in range(count):
        label = "ok" if number % 3 else "mark"
        (folder / label).mkdir(parents=True, exist_ok=True)
        plate(label == "mark", number).save(folder / label / f"{number}.png")
    return folder


@pytest.fixture(scope="session")
def plates(run_folder):
    """A folder with `parts`, the `tiny.onnx` and the `model` that was fitted on them."""

    def make(folder):
        parts, encoder = write_plates(folder / "parts", 300), tiny_encoder(folder / "tiny.onnx")
        (parts / "ok" / "Thumbs.db").write_text("stray")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DEMUR_CACHE", str(folder / "cache"))
            demur.fit(parts, encoder=encoder, members=2, keep_rows=True).save(folder / "model")

    return made_once(run_folder / "plates", make)
