"""Reads the column of lots, and finds the columns that might be one."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from demur.arrays import Ints
from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.cells import fold, quote
from demur.tables.schema.columns import as_text

_LOT_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:lot|batch|wafer|coil|heat|panel|run|part|serial|id)(?:no|id)?(?:$|[\W_]))"
)
_FEWEST_LOTS, _LEAST_SIZE = 10, 1.5


def index_lots(column: pd.Series) -> Ints:
    if (column == "").any():
        raise InvalidInput(
            f"Column {quote(column.name)} gives no lot in row {(column == '').idxmax()}. With "
            + option("group")
            + " every row needs one."
        )
    return _codes(column)


def find_possible_lots(table: pd.DataFrame, unused: Collection[str]) -> dict[str, Ints]:
    """(n,) the codes of each column with values that recur, if it is `unused` or named for lots."""
    found = {}
    for name in table.columns:
        if name in unused or _LOT_NAME.search(name):
            cells = as_text(table[name])
            is_whole = not cells.str.fullmatch(r"|-?\d*[.,]\d+").any()
            if is_whole and _FEWEST_LOTS <= cells.nunique() <= len(cells) / _LEAST_SIZE:
                found[name] = _codes(cells)
    return found


def _codes(cells: pd.Series) -> Ints:
    """Two files may spell a lot in another case, and a spreadsheet drops its leading zeros."""
    codes, values = pd.factorize(cells)
    names = np.array([fold(value).lstrip("0") for value in values], dtype=object)
    return np.asarray(pd.factorize(names)[0][codes], np.int64)
