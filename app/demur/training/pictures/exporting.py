"""Turns a pretrained model into one ONNX file, which takes a picture as every encoder does."""

import contextlib
import inspect
import io
import logging
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from PIL import Image
from transformers.utils.hub import cached_file

from demur.errors import InvalidInput
from demur.messages import option
from demur.pictures.encoder import IMAGENET, Singles

_UNUSED_WEIGHTS = "pooler", "mask_token"


class ExportedEncoder(NamedTuple):
    """`revision` is the commit on the hub. A model with no preprocessor is `unconfigured`."""

    onnx: bytes
    revision: str | None
    unconfigured: bool


class _Patches(torch.nn.Module):
    """`colours` (3, 4) is the affine map from a standardised pixel to the model's own input."""

    def __init__(self, model: Any, colours: Singles) -> None:
        super().__init__()
        self.model, self.colours = model.float(), torch.nn.Conv2d(3, 3, 1)
        self.colours.weight = torch.nn.Parameter(torch.tensor(colours[:, :3, None, None]))
        self.colours.bias = torch.nn.Parameter(torch.tensor(colours[:, 3]))
        self.takes = set(inspect.signature(model.forward).parameters)
        if hasattr(model.config, "mask_ratio"):  # A masked autoencoder hides random patches.
            model.config.mask_ratio = 0.0

    def forward(self, pixels: torch.Tensor) -> Any:
        more = dict[str, Any]()
        if "interpolate_pos_encoding" in self.takes:
            more["interpolate_pos_encoding"] = True
        if self.model.config.model_type == "vit_mae":  # It sorts its patches by this noise.
            down, across = (side // self.model.config.patch_size for side in pixels.shape[2:])
            more["noise"] = torch.arange(down * across, dtype=torch.float32)[None]
        return self.model(pixel_values=self.colours(pixels), **more).last_hidden_state


def export_encoder(name: str, revision: str | None, size: int | None) -> ExportedEncoder:
    """`name` is a folder or a name on the hub. Without a `size`, it gets the model's own."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        if not Path(name).is_dir():  # Every file then comes from one commit.
            revision = Path(str(_find(name, "config.json", revision))).parent.name
        model, processor = _load_model(name, revision), _load_processor(name, revision)
    except (OSError, ValueError, ImportError) as error:
        raise InvalidInput(
            f"The encoder {name!r} could not be loaded: {str(error).strip().partition(chr(10))[0]} "
            "On a closed network, copy its folder from the model hub, and give that as "
            + option("encoder")
            + "."
        ) from None
    try:
        if processor:
            colours, own = _probe(processor)
        else:
            side = getattr(model.config, "image_size", 224)
            colours, own = np.eye(3, 4, dtype=np.float32), np.broadcast_to(side, 2).tolist()
        patches = _Patches(model, colours).eval()
        blank = torch.zeros(1, 3, *((size, size) if size else own))
        with torch.no_grad():
            patches(blank)
    except (TypeError, ValueError, RuntimeError, AttributeError, KeyError) as error:
        wanted = f"a picture of {size} pixels" if size else "a picture"
        raise InvalidInput(f"{name!r} cannot encode {wanted}: {error}") from None
    if sum(each.numel() for each in patches.parameters()) * 4 >= 2**31:
        raise InvalidInput(
            f"{name!r} is over the 2 GB that an ONNX file holds. Take a smaller one."
        )
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(patches, (blank,), dynamo=True, verbose=False)
    assert program is not None
    proto = program.model_proto
    for node in proto.graph.node:  # Their notes hold this machine's paths.
        node.ClearField("metadata_props")
    return ExportedEncoder(
        bytes(proto.SerializeToString(deterministic=True)), revision, not processor
    )


def _find(name: str, file: str, revision: str | None, **options: bool) -> str | None:
    return cached_file(name, file, revision=revision, **options)


def _load_model(name: str, revision: str | None) -> Any:
    """Of a model of pictures and text, such as CLIP, the half that takes pictures."""
    model, loaded = transformers.AutoModel.from_pretrained(
        name, revision=revision, use_safetensors=True, output_loading_info=True
    )
    missing = [
        key for key in loaded["missing_keys"] if not any(each in key for each in _UNUSED_WEIGHTS)
    ]
    if missing:
        raise InvalidInput(
            f"The encoder {name!r} lacks {len(missing)} weights of a {type(model).__name__}, such "
            f"as {min(missing)}, so its features would be random. Take another."
        )
    return getattr(model, "vision_model", model)


def _load_processor(name: str, revision: str | None) -> Any:
    files = "preprocessor_config.json", "processor_config.json"
    if any(
        _find(name, file, revision, _raise_exceptions_for_missing_entries=False) for file in files
    ):
        return transformers.AutoImageProcessor.from_pretrained(name, revision=revision)
    return None


def _probe(processor: Any) -> tuple[Singles, list[int]]:
    """The map of colours (3, 4) and the size that a preprocessor gives, from four plain pictures.

    Its config alone would not do: a class has defaults, and some swap red and blue.
    """
    plain = np.vstack([np.eye(3), np.zeros(3)])
    pictures = [Image.new("RGB", (64, 64), tuple(255 * int(c) for c in each)) for each in plain]
    given = np.asarray(processor(pictures, return_tensors="np")["pixel_values"])
    _, _, height, width = given.shape
    standardised = np.column_stack([(plain - IMAGENET[0]) / IMAGENET[1], np.ones(4)])
    colours = np.linalg.solve(standardised, given[:, :, height // 2, width // 2]).T
    return colours.astype(np.float32), [height, width]
