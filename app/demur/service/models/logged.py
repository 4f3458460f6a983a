"""Logged decisions as rows for a model that may not have made them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput
from demur.ledger.head import read_gaps
from demur.ledger.log.reading import DecisionRows, read_decisions
from demur.service.log.segments import segments_of
from demur.tables.schema.features import Schema


@dataclass(frozen=True)
class Encoded:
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


def encode_logged(schema: Schema, rows: DecisionRows) -> Encoded:
    """The `rows` need their features and context. Columns that the model lacks are dropped."""
    x, readable, errors = np.empty((len(rows), len(schema.features))), np.ones(len(rows), bool), []
    for row, sent in enumerate(rows.features):
        try:
            x[row] = schema.encode({name: sent[name] for name in schema.names if name in sent})[0]
        except InvalidInput as error:
            readable[row] = False
            errors.append(error.detail)
    return Encoded(readable, x[readable], segments_of(schema.segments, rows[readable]), errors)


def read_chances(connection: sa.Connection, ids: range) -> tuple[Ints, Floats, Bools]:
    """The id of each part among `ids`, its chance of an audit, and whether it was drawn."""
    gaps, columns = read_gaps(connection), list[tuple[Ints, Floats, Bools]]()
    while (some := gaps.first(ids, 50_000)) or not columns:
        rows, ids = read_decisions(connection, some), range(some.stop, ids.stop)
        rows = rows[~rows.retest]
        columns.append((rows.id, rows.audit_probability, rows.audit))
    parts, chances, audited = map(np.concatenate, zip(*columns, strict=True))
    return parts, chances, audited


def audit_floor(connection: sa.Connection, ids: range) -> tuple[float, int]:
    """The lowest chance above 0 that a part had of an audit, and how many parts had none."""
    chances = read_chances(connection, ids)[1]
    return float(chances[chances > 0].min(initial=1.0)), int((chances == 0).sum())
