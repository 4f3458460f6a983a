"""A table's rows as a model takes them."""

import numpy as np
import pandas as pd

from demur.arrays import Floats
from demur.errors import InvalidInput
from demur.tables.schema.features import Schema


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
