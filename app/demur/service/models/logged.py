"""Logged decisions as rows for a model that may not have made them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput
from demur.ledger.log.reading import DecisionRows
from demur.service.log.segments import segments_of
from demur.tables.schema.features import Schema


@dataclass(frozen=True)
class ReadableRows:
    """The m rows of n that the model can read.

    readable  (n,)
    x         (m, d)
    segment   (m,) their codes, or None if the model has no segments
    errors    why it cannot read each of the others
    """

    readable: Bools
    x: Floats
    segment: Ints | None
    errors: Sequence[str]


def encode_logged(schema: Schema, rows: DecisionRows) -> ReadableRows:
    """The `rows` need their features and context. Columns that the model lacks are dropped."""
    x, readable, errors = np.empty((len(rows), len(schema.features))), np.ones(len(rows), bool), []
    for row, sent in enumerate(rows.features):
        try:
            x[row] = schema.encode({name: sent[name] for name in schema.names if name in sent})[0]
        except InvalidInput as error:
            readable[row] = False
            errors.append(error.detail)
    return ReadableRows(readable, x[readable], segments_of(schema.segments, rows[readable]), errors)
