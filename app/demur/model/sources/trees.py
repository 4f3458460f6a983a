"""Gradient-boosted trees, evaluated through LightGBM's C API.

Importing the Python package would also import pandas and scikit-learn, which costs a server over
a second and 100 MiB. A few documented C functions are all that scoring needs.
"""

import ctypes
import weakref
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from demur.arrays import Floats
from demur.errors import DemurError
from demur.model.sources.protocol import Chunk, Output

TREES = "trees.txt"
FLOAT64 = 1  # C_API_DTYPE_FLOAT64
ROW_MAJOR = 1
PROBABILITIES = 0  # C_API_PREDICT_NORMAL
ALL_ROUNDS = (0, -1)


class Trees:
    """A booster in LightGBM's text form. Scoring is thread-safe and uses one thread."""

    name: ClassVar[str] = "trees"
    file_names: ClassVar[tuple[str, ...]] = (TREES,)
    prior_weight: ClassVar[float] = 0.45
    floor: ClassVar[float] = 1e-6

    def __init__(self, text: str) -> None:
        self.text = text
        self._library = load_library()
        self._handle = ctypes.c_void_p()
        rounds, outputs = ctypes.c_int(), ctypes.c_int()
        self._call(
            "LoadModelFromString", text.encode(), ctypes.byref(rounds), ctypes.byref(self._handle)
        )
        weakref.finalize(self, self._library.LGBM_BoosterFree, self._handle).atexit = False
        self._call("GetNumClasses", self._handle, ctypes.byref(outputs))
        self._outputs = outputs.value

    def __reduce__(self) -> tuple[type["Trees"], tuple[str]]:
        """A copy, here or in another process, loads a booster of its own."""
        return Trees, (self.text,)

    @property
    def values_per_row(self) -> int:
        return self._outputs

    def evaluate(self, chunk: Chunk) -> Output:
        """LightGBM reads a missing number as 0 if its train rows had none, so it gets the mean."""
        return Output(self.posterior(chunk.imputed))

    def write(self) -> dict[str, bytes]:
        return {TREES: self.text.encode()}

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        return cls(files[TREES].decode())

    def posterior(self, x: Floats) -> Floats:
        """(n, d) → (n, N)."""
        x = np.ascontiguousarray(x, dtype=np.float64)
        out = np.empty((len(x), self._outputs))
        self._call(
            "PredictForMat",
            self._handle,
            ctypes.c_void_p(x.ctypes.data),
            FLOAT64,
            *x.shape,
            ROW_MAJOR,
            PROBABILITIES,
            *ALL_ROUNDS,
            b"num_threads=1",
            ctypes.byref(ctypes.c_int64()),
            ctypes.c_void_p(out.ctypes.data),
        )
        # A booster for two classes gives the second one's probability alone.
        return np.concatenate([1 - out, out], axis=1) if self._outputs == 1 else out

    def _call(self, function: str, *arguments: object) -> None:
        if getattr(self._library, f"LGBM_Booster{function}")(*arguments):
            raise DemurError(f"LightGBM failed: {self._library.LGBM_GetLastError().decode()}")


@cache
def load_library() -> ctypes.CDLL:
    """The shared library inside the lightgbm package, found without importing it."""
    package = find_spec("lightgbm")
    folders = package.submodule_search_locations if package else None
    paths = sorted(
        path for folder in folders or () for path in Path(folder).glob("*/lib_lightgbm.*")
    )
    loadable = [path for path in paths if path.suffix in {".so", ".dylib", ".dll"}]
    if not loadable:
        raise DemurError("LightGBM's library was not found. Install it: pip install lightgbm")
    try:
        library = ctypes.CDLL(str(loadable[0]))
    except OSError as error:
        raise DemurError(
            f"LightGBM's library cannot be loaded: {error}. It needs an OpenMP runtime: "
            "libgomp1 on Debian, libomp from Homebrew on macOS."
        ) from error
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library
