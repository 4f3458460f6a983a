"""Keeps each picture's encoding on disk, so that a second fit is quick and memory stays flat."""

import hashlib
import os
import secrets
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from demur.errors import InvalidInput
from demur.model.array_files import dump_arrays, load_arrays
from demur.pictures.encoder import Encoder, Encoding, Singles
from demur.pictures.folders import open_picture
from demur.settings import Settings

_SKETCH = 32  # The side of the small grey copy by which near-duplicates are found.


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Settings.load().cache or home / "demur"


def write_whole(path: Path, content: bytes) -> None:
    """Under another name first, so that neither a kill nor a second fit leaves half a file."""
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise InvalidInput(
            f"The cache {path.parent} cannot be written to: {error.strerror}. Set DEMUR_CACHE."
        ) from None


class Encodings:
    """Those of one encoder at one size, by the hash of each picture's content."""

    def __init__(self, onnx: bytes, size: int, cache: Path, *, gpu: bool) -> None:
        self._onnx, self._size, self._gpu = onnx, size, gpu
        self._folder = cache / f"encodings-{hashlib.sha256(onnx).hexdigest()[:16]}-{size}"

    def add(self, path: Path) -> str:
        """Encode the picture, unless that was done before. Gives its key."""
        try:
            with path.open("rb") as file:
                key = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        except OSError as error:
            raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
        if not (self._folder / key).exists():
            pixels = open_picture(path)
            encoding = self._encoder.encode(pixels).rounded()
            sketch = np.asarray(
                pixels.convert("L").resize((_SKETCH, _SKETCH), Image.Resampling.BOX)
            )
            halves = {name: each.astype(np.float16) for name, each in encoding._asdict().items()}
            write_whole(self._folder / key, dump_arrays({**halves, "sketch": sketch}))
        return key

    def read(self, key: str) -> Encoding:
        arrays = load_arrays((self._folder / key).read_bytes())
        return Encoding(*(arrays[name].astype(np.float32) for name in Encoding._fields))

    def sketch(self, key: str) -> Singles:
        return load_arrays((self._folder / key).read_bytes())["sketch"].astype(np.float32)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._onnx, self._size, gpu=self._gpu, threads=0)
