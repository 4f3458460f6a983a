"""The files of a bundle: named arrays as the bytes of a safetensors file, and back."""

from collections.abc import Mapping
from dataclasses import Field, fields
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
T = TypeVar("T")

STORED_AS = "stored_as"  # In a field's metadata: its name in the bundle, where that differs.

MANIFEST = "manifest.json"
# Only a model of pictures has these. Every descendant of one keeps them as they are.
ENCODER, DESCRIBER, GALLERY = "encoder.onnx", "describer.safetensors", "gallery.json"
PICTURE_FILES = ENCODER, DESCRIBER, GALLERY


def dump_arrays(arrays: Mapping[str, NDArray[Any] | None]) -> bytes:
    return safetensors.numpy.save(
        {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}
    )


def load_arrays(data: bytes) -> Arrays:
    """Read-only arrays: every thread of a server shares them."""
    arrays = safetensors.numpy.load(data)
    for array in arrays.values():
        array.flags.writeable = False
    return arrays


def dump_fields(component: Any) -> bytes:
    """A dataclass of arrays. Its field names, or their `STORED_AS`, belong to the bundle format."""
    return dump_arrays({_stored_name(f): getattr(component, f.name) for f in fields(component)})


def load_fields(kind: type[T], data: bytes) -> T:
    """The dataclass that `dump_fields` wrote."""
    dataclass: Any = kind
    names = {_stored_name(f): f.name for f in fields(dataclass)}
    return kind(**{names[stored]: array for stored, array in load_arrays(data).items()})


def _stored_name(field: Field[Any]) -> str:
    return str(field.metadata.get(STORED_AS, field.name))
