"""Keeps each picture's encoding on disk, so that a second fit is quick and memory stays flat."""

import hashlib
import os
import secrets
from functools import cached_property
from pathlib import Path

import numpy as np

from demur.errors import InvalidInput
from demur.model.files import dump_arrays, load_arrays
from demur.pictures.decoding import is_in_8_bits
from demur.pictures.depth import Extent, Scales
from demur.pictures.encoder import Encoder, Encoding, Singles
from demur.pictures.folders import open_picture, read_file
from demur.settings import Settings
from demur.training.pictures.copies import draw_sketch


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


def extent_of(path: Path) -> Extent | None:
    """None for a picture of 8 bits."""
    samples = None if is_in_8_bits(read_file(path)) else open_picture(path).samples
    return samples.extent() if samples else None


class Encodings:
    """Those of one encoder at one size and scale, by the hash of each picture's content."""

    def __init__(self, onnx: bytes, size: int, scales: Scales, cache: Path, *, gpu: bool) -> None:
        self._onnx, self._size, self.scales, self._gpu = onnx, size, scales, gpu
        digest = hashlib.sha256(onnx)
        digest.update(repr(scales).encode())
        self._folder = cache / f"encodings-{digest.hexdigest()[:16]}-{size}"
        self._settings = Settings.load()
        self._is_steady = False

    def add(self, path: Path) -> str:
        """Encode the picture, unless that was done before. Gives its key."""
        key = hashlib.sha256(read_file(path)).hexdigest()[:32]
        if not (self._folder / key).exists():
            pixels = open_picture(path, self._settings).pixels(self.scales)
            encoding = self.encoder.encode(pixels).rounded()
            if not self._is_steady:
                _require_steady(encoding, self.encoder.encode(pixels).rounded())
                self._is_steady = True
            halves = {name: each.astype(np.float16) for name, each in encoding._asdict().items()}
            write_whole(self._folder / key, dump_arrays({**halves, "sketch": draw_sketch(pixels)}))
        return key

    def read(self, key: str) -> Encoding:
        arrays = load_arrays((self._folder / key).read_bytes())
        return Encoding(*(arrays[name].astype(np.float32) for name in Encoding._fields))

    def sketch(self, key: str) -> Singles:
        return load_arrays((self._folder / key).read_bytes())["sketch"].astype(np.float32)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self._onnx, self._size, gpu=self._gpu, threads=0)


def _require_steady(first: Encoding, again: Encoding) -> None:
    """A GPU may round otherwise on each run."""
    for one, other in zip(first, again, strict=True):
        if np.linalg.norm(one - other) > 0.01 * np.linalg.norm(one):
            raise InvalidInput(
                "The encoder gives other features each time that it sees one picture. Export it "
                "without dropout or random masking, or take another."
            )
