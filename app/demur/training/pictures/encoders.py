"""Gives an encoder as ONNX: a user's own file, or a pretrained model that is exported once."""

import hashlib
import json
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from demur.errors import InvalidInput, MissingExtra
from demur.pictures.encoder import NEEDS_EXTRA
from demur.training.options import PictureOptions
from demur.training.pictures.cache import write_whole

_PINNED = {PictureOptions.encoder: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}


class EncoderFile(NamedTuple):
    """`revision` is the commit of a model from the hub."""

    onnx: bytes
    name: str
    revision: str | None = None
    notices: tuple[str, ...] = ()


def load_encoder(options: PictureOptions, cache: Path) -> EncoderFile:
    """From a file, a folder as the model hub gives it, or `NAME` or `NAME@REVISION` on that hub."""
    path = Path(options.encoder)
    if path.suffix.lower() == ".onnx":
        return EncoderFile(_read_whole(path), path.name)
    name, _, asked = (str(path), "", "") if path.is_dir() else options.encoder.partition("@")
    revision = None if path.is_dir() else asked or _PINNED.get(name)
    size = None if options.image_size == PictureOptions.image_size else options.image_size
    files = sorted(path.resolve().iterdir()) if path.is_dir() else []
    stamps = [(str(each), each.stat().st_size, each.stat().st_mtime) for each in files]
    key = hashlib.sha256(repr((name, revision, size, stamps)).encode()).hexdigest()[:16]
    kept, noted = cache / f"encoder-{key}.onnx", cache / f"encoder-{key}.json"
    if not (kept.exists() and noted.exists()):
        _require("transformers", "onnxscript")
        from demur.training.pictures.exporting import export_encoder

        onnx, *facts = export_encoder(name, revision, size)
        write_whole(kept, onnx)
        write_whole(noted, json.dumps(facts).encode())
    revision, is_unconfigured = json.loads(noted.read_bytes())
    notice = (
        f"The encoder {name!r} has no preprocessor_config.json, so its pictures are standardised "
        "as for ImageNet. If it was trained otherwise, copy that file beside its weights."
    )
    shown = path.resolve().name if path.is_dir() else name
    return EncoderFile(kept.read_bytes(), shown, revision, (notice,) * is_unconfigured)


def _read_whole(path: Path) -> bytes:
    """With any weights that it keeps in files beside it, since a bundle holds the one file."""
    _require("onnx")
    import onnx

    try:
        return bytes(onnx.load(path).SerializeToString(deterministic=True))
    except OSError as error:
        raise InvalidInput(f"The encoder {path} cannot be read: {error.strerror}.") from None
    except Exception as error:  # Those of ONNX and of protobuf share no base class.
        raise InvalidInput(
            f"The encoder {path} is no whole ONNX model of under 2 GB: {error}"
        ) from None


def _require(*packages: str) -> None:
    if not all(map(find_spec, packages)):
        raise MissingExtra(NEEDS_EXTRA)
