"""The part of a bundle that turns a picture into features, and the pictures that it keeps."""

import base64
import json
import threading
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from demur.model.files import DESCRIBER, ENCODER, GALLERY, MANIFEST, load_fields
from demur.pictures.decoding import Picture
from demur.pictures.depth import Scales
from demur.pictures.describer import PREFIX, Describer
from demur.pictures.encoder import Encoder

# A learned model has its parent's encoder, which takes a second to load.
_encoders: WeakValueDictionary[tuple[str, int], Encoder] = WeakValueDictionary()
_loading = threading.Lock()


class Sight(NamedTuple):
    """What the vision with this `key` made of a picture."""

    key: tuple[object, ...]
    features: dict[str, float]
    heat: list[list[float]] | None


class Vision:
    """Thread-safe. `column` named the files in the table of the fit."""

    def __init__(self, files: Mapping[str, bytes], facts: Mapping[str, Any]) -> None:
        self._files, self._size = files, facts["size"]
        self.column: str = facts["column"]
        self.scales: Scales | None = facts["scales"]
        digests = json.loads(files[MANIFEST])["files"]
        self.key = digests[ENCODER], digests[DESCRIBER], str(self.scales)

    def see(self, picture: Picture) -> Sight:
        is_scaled = self.scales is not None
        pixels = picture.pixels(self.scales) if is_scaled else picture.pixels_without_scales()
        row, heat = self._describer.describe(self.encoder.encode(pixels).rounded())
        return Sight(self.key, {f"{PREFIX}{j}": each for j, each in enumerate(row.tolist())}, heat)

    @cached_property
    def encoder(self) -> Encoder:
        with _loading:
            name = self.key[0], self._size
            encoder = _encoders[name] = _encoders.get(name) or Encoder(
                self._files[ENCODER], self._size
            )
        return encoder

    @cached_property
    def gallery(self) -> dict[str, Any]:
        """Small copies: `references` by class, and those that were `wrong` or `novel`."""
        return dict(json.loads(self._files[GALLERY]))

    @cached_property
    def _describer(self) -> Describer:
        return load_fields(Describer, self._files[DESCRIBER])


def data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
