"""Floats of 32 or 16 bits, read as the decimals that they stand for: 0.6, not 0.60000002384.

That is the number which the same value would be in a text file, or in 64 bits.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from demur.arrays import Floats

NARROW = (np.float32, np.float16)
LARGEST_WHOLE = 1e15  # A whole number below this may be a code or a count, and stays as it is.


def widen(values: NDArray[Any]) -> Floats:
    """Each narrow float as the shortest decimal that gives it back."""
    wide = values.astype(np.float64)
    inexact = np.isfinite(wide) & ((np.trunc(wide) != wide) | (np.abs(wide) > LARGEST_WHOLE))
    if values.dtype.itemsize == 2:
        distinct, places = np.unique(values[inexact], return_inverse=True)
        wide[inexact] = distinct.astype(str).astype(np.float64)[places]
    else:  # Several times as fast as numpy's own text.
        text = orjson.dumps(values[inexact], option=orjson.OPT_SERIALIZE_NUMPY)
        wide[inexact] = orjson.loads(text)
    return wide


def widen_any(values: Any) -> Any:
    """A value, row, array, Series or DataFrame, with its narrow floats widened."""
    if isinstance(values, str | float | int | None):
        return values
    if isinstance(values, NARROW):
        return widen(np.array([values])).item()
    if isinstance(values, Mapping):
        return {name: widen_any(value) for name, value in values.items()}
    if isinstance(values, list | tuple):
        return [widen_any(value) for value in values]
    if isinstance(values, np.ndarray):
        if values.dtype == object:
            return widen_any(values.tolist())
        return widen(values) if values.dtype in NARROW else values
    if hasattr(values, "columns") and hasattr(values, "isetitem"):
        table = values.copy(deep=False)
        for place, dtype in enumerate(values.dtypes):
            if _narrow_type(dtype):
                table.isetitem(place, widen_any(values.iloc[:, place]))
        return table
    return _widen_series(values) if hasattr(values, "iloc") else values


def _widen_series(column: Any) -> Any:
    if column.dtype == object:
        return type(column)(widen_any(column.tolist()), column.index, object, column.name)
    if not (narrow := _narrow_type(column.dtype)):
        return column
    if column.dtype == "category":
        return column.cat.rename_categories(widen(column.cat.categories.to_numpy(narrow)))
    wide = widen(column.to_numpy(narrow, na_value=np.nan))
    return type(column)(wide, column.index, name=column.name)


def _narrow_type(dtype: Any) -> Any:
    """numpy's type behind one of pandas', such as Float32 or a categorical, if it is narrow."""
    dtype = dtype.categories.dtype if dtype == "category" else dtype
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) and dtype in NARROW else None
