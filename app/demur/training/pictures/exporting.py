"""Gives an encoder as ONNX: a user's own file, or a pretrained model that is exported once."""

import contextlib
import hashlib
import io
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from demur.errors import DemurError, InvalidInput
from demur.messages import option
from demur.pictures.encoder import NEEDS_EXTRA
from demur.training.pictures.cache import write_whole


def load_encoder(name: str, size: int, cache: Path) -> bytes:
    """`name` is a file, a folder as the model hub gives it, or a name on that hub."""
    path = Path(name)
    if path.suffix.lower() == ".onnx":
        try:
            return path.read_bytes()
        except OSError as error:
            raise InvalidInput(f"The encoder {name} cannot be read: {error.strerror}.") from None
    files = sorted(path.iterdir()) if path.is_dir() else []
    source = name, size, [(each.name, each.stat().st_size, each.stat().st_mtime) for each in files]
    kept = cache / f"encoder-{hashlib.sha256(repr(source).encode()).hexdigest()[:16]}.onnx"
    if not kept.exists():
        write_whole(kept, _export(name, size))
    return kept.read_bytes()


def _export(name: str, size: int) -> bytes:
    if not all(map(find_spec, ("transformers", "onnxscript"))):
        raise DemurError(NEEDS_EXTRA)
    import torch
    import transformers

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        model = transformers.AutoModel.from_pretrained(name, use_safetensors=True)
    except (OSError, ValueError, ImportError) as error:
        raise InvalidInput(
            f"The encoder {name!r} could not be loaded: {str(error).partition(chr(10))[0]} On a "
            "closed network, copy its folder from the model hub, and give that as "
            + option("encoder")
            + "."
        ) from None

    class Patches(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model.float()

        def forward(self, pixels: torch.Tensor) -> Any:
            return self.model(pixel_values=pixels).last_hidden_state

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    patches, blank = Patches().eval(), torch.zeros(1, 3, size, size)
    try:
        with torch.no_grad():
            patches(blank)
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise InvalidInput(f"{name!r} cannot encode a picture of {size} pixels: {error}") from None
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(patches, (blank,), dynamo=True, verbose=False)
    assert program is not None
    proto = program.model_proto
    for node in proto.graph.node:  # Their notes hold this machine's paths.
        node.ClearField("metadata_props")
    return bytes(proto.SerializeToString(deterministic=True))
