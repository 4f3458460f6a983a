"""Reads the segments of a table's rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from demur.arrays import Ints
from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.cells import Names, quote
from demur.tables.schema.columns import as_categories, as_text, merge_spellings
from demur.tables.schema.context import MAX_NAME_LENGTH, PREFIX
from demur.tables.schema.segments import LONGEST_VALUE, MOST_VALUES, Segments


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
    return segments, _codes(segments, texts), warnings


def table_segments(table: pd.DataFrame, segments: Segments) -> Ints | None:
    """Each row's code (n,), from the columns NAME or context.NAME. None if the model has none."""
    if not segments:
        return None
    header, texts = Names(table.columns), {}
    for name in segments.values:
        texts[name] = pd.Series("", table.index)
        for column in filter(None, map(header.find, (name, PREFIX + name))):
            texts[name] = texts[name].where(texts[name] != "", as_text(table[column]))
    return _codes(segments, texts)


def _codes(segments: Segments, texts: Mapping[str, pd.Series]) -> Ints:
    rows = zip(*texts.values(), strict=True)
    return np.asarray(segments.codes([dict(zip(texts, row, strict=True)) for row in rows]))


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
