"""Decision trees in LightGBM's text form, evaluated through its C API.

Importing the Python package would also import pandas and scikit-learn, which costs a server over
a second and 100 MiB. A few documented C functions are all that scoring needs.
"""

import ctypes
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path

import numpy as np

from demur.arrays import Floats
from demur.errors import DemurError

END_OF_TREES = "end of trees\n"
FLOAT64 = 1  # C_API_DTYPE_FLOAT64
ROW_MAJOR = 1
PROBABILITIES, LEAVES, CONTRIBUTIONS = 0, 2, 3  # C_API_PREDICT_NORMAL, _LEAF_INDEX and _CONTRIB
ALL_ROUNDS = (0, -1)
SETTINGS = b"num_threads=1"


class Booster:
    """Gives each row's PROBABILITIES, LEAVES or CONTRIBUTIONS. Thread-safe, on one thread.

    outputs  how many values a row gets
    """

    def __init__(self, text: str, kind: int) -> None:
        self._library, self._text, self._kind = load_library(), text, kind
        self._handle, self._one_row = ctypes.c_void_p(), ctypes.c_void_p()
        rounds, features, outputs = ctypes.c_int(), ctypes.c_int(), ctypes.c_int64()
        self._call(
            "LoadModelFromString", text.encode(), ctypes.byref(rounds), ctypes.byref(self._handle)
        )
        weakref.finalize(self, _free, self._library, self._handle, self._one_row).atexit = False
        self._call("GetNumFeature", self._handle, ctypes.byref(features))
        self._call("CalcNumPredict", self._handle, 1, kind, *ALL_ROUNDS, ctypes.byref(outputs))
        self._row_shape, self.outputs = (1, features.value), outputs.value
        # The general call parses its settings each time, which takes longer than one row does.
        self._call(
            "PredictForMatSingleRowFastInit",
            self._handle,
            kind,
            *ALL_ROUNDS,
            FLOAT64,
            features,
            SETTINGS,
            ctypes.byref(self._one_row),
        )

    def __reduce__(self) -> tuple[type["Booster"], tuple[str, int]]:
        """A copy, here or in another process, has handles of its own."""
        return Booster, (self._text, self._kind)

    def predict(self, x: Floats) -> Floats:
        """(n, d) → (n, outputs)."""
        x = np.ascontiguousarray(x, dtype=np.float64)
        out = np.empty((len(x), self.outputs))
        rows = ctypes.c_void_p(x.ctypes.data)
        results = ctypes.byref(ctypes.c_int64()), ctypes.c_void_p(out.ctypes.data)
        if x.shape == self._row_shape:
            self._call("PredictForMatSingleRowFast", self._one_row, rows, *results)
        else:
            request = FLOAT64, *x.shape, ROW_MAJOR, self._kind, *ALL_ROUNDS, SETTINGS
            self._call("PredictForMat", self._handle, rows, *request, *results)
        return out

    def _call(self, function: str, *arguments: object) -> None:
        if getattr(self._library, f"LGBM_Booster{function}")(*arguments):
            raise DemurError(f"LightGBM failed: {self._library.LGBM_GetLastError().decode()}")


def _free(library: ctypes.CDLL, handle: ctypes.c_void_p, one_row: ctypes.c_void_p) -> None:
    library.LGBM_FastConfigFree(one_row)
    library.LGBM_BoosterFree(handle)


@cache
def load_library() -> ctypes.CDLL:
    """The shared library, where the package's `libpath` says it is. That is run on its own."""
    package = find_spec("lightgbm")
    if package is None or package.origin is None:
        raise DemurError("LightGBM's library was not found. Install it: pip install lightgbm")
    try:
        names = run_path(str(Path(package.origin).with_name("libpath.py")))
        find = names.get("_find_lib_path") or names["find_lib_path"]  # The second is 4.5's.
        library = ctypes.CDLL(find()[0])
    except OSError as error:
        raise DemurError(
            f"LightGBM's library cannot be loaded: {error}. It needs an OpenMP runtime: "
            "libgomp1 on Debian, libomp from Homebrew on macOS."
        ) from error
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library
