"""Reads the columns that group a table's rows: its lots, and its segments."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from demur.arrays import Ints
from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.cells import fold, quote
from demur.tables.schema.columns import as_categories, as_text, merge_spellings
from demur.tables.schema.context import MAX_NAME_LENGTH
from demur.tables.schema.encoding import segment_codes
from demur.tables.schema.segments import LONGEST_VALUE, MOST_VALUES, Segments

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


def learn_segments(columns: Mapping[str, pd.Series]) -> tuple[Segments, Ints, list[str]]:
    """The values in these columns of text, each row's code (n,), and warnings."""
    texts = {name: merge_spellings(as_categories(cells))[0] for name, cells in columns.items()}
    segments = Segments.of({name: _values(name, text) for name, text in texts.items()})
    warnings = [
        f"Rows with no {quote(name)} are in no segment: {blank:,}. A limit with `per` or `where` "
        "rejects such parts, unless it is a running one."
        for name, text in texts.items()
        if (blank := int((text == "").sum()))
    ]
    return segments, segment_codes(segments, texts), warnings


def _values(name: str, text: pd.Series) -> list[str]:
    values = sorted(set(text) - {""})
    if not values:
        fault = "it is empty"
    elif len(values) > MOST_VALUES:
        fault = f"it has {len(values):,} values, and the limit is {MOST_VALUES}"
    elif max(map(len, values)) > LONGEST_VALUE:
        fault = f"a value has over {LONGEST_VALUE} characters"
    elif len(name) > MAX_NAME_LENGTH or not name.isprintable():
        fault = f"its name must have up to {MAX_NAME_LENGTH} printable characters"
    else:
        return values
    raise InvalidInput(f"Column {quote(name)} cannot be a " + option("segment") + f": {fault}.")
