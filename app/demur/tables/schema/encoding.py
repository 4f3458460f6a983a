"""A table's rows as a model takes them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from demur.arrays import Floats, Ints
from demur.errors import InvalidInput
from demur.tables.cells import Names
from demur.tables.schema.columns import as_text
from demur.tables.schema.context import PREFIX
from demur.tables.schema.features import Schema
from demur.tables.schema.segments import Segments


def encode_table(table: pd.DataFrame, schema: Schema) -> tuple[Floats, list[list[str]]]:
    """x (n, d) and each row's warnings, for a table that was read with this schema.

    Each row goes through `Schema.encode`, as a request does, so that the two cannot differ.
    """
    cells = table[list(schema.names)].astype(object)
    x, warnings = np.empty(cells.shape), []
    for place, row in enumerate(cells.where(cells.notna(), None).to_numpy().tolist()):
        try:
            x[place], notes = schema.encode(row)
        except InvalidInput as error:
            raise InvalidInput(
                f"Row {table.index[place]}: " + error.message, **error.facts
            ) from None
        warnings.append(notes)
    return x, warnings


def table_segments(table: pd.DataFrame, segments: Segments) -> Ints | None:
    """Each row's code (n,), from the columns NAME or context.NAME. None if the model has none."""
    if not segments:
        return None
    header, texts = Names(table.columns), {}
    for name in segments.values:
        texts[name] = pd.Series("", table.index)
        for column in filter(None, map(header.find, (name, PREFIX + name))):
            texts[name] = texts[name].where(texts[name] != "", as_text(table[column]))
    return segment_codes(segments, texts)


def segment_codes(segments: Segments, texts: Mapping[str, pd.Series]) -> Ints:
    """(n,) from each segment's column of text."""
    rows = zip(*texts.values(), strict=True)
    return np.asarray(segments.codes([dict(zip(texts, row, strict=True)) for row in rows]))
