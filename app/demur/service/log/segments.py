"""The segments of logged decisions, as a model that may not have made them sees them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import orjson
import sqlalchemy as sa

from demur.arrays import Ints
from demur.errors import InvalidInput
from demur.ledger.log.audits import read_rows
from demur.ledger.log.reading import DecisionRows
from demur.tables.schema.context import Context
from demur.tables.schema.segments import Segments

_COLUMNS = "answer", "features"


def segments_of(segments: Segments, rows: DecisionRows) -> Ints | None:
    """The codes (n,) of rows with their context and features, or None if there are no segments."""
    if not segments:
        return None
    return segments.codes(list(map(partial(_context_of, segments), rows.context, rows.features)))


def _context_of(
    segments: Segments, context: Context | None, features: dict[str, Any]
) -> Context | None:
    try:
        return segments.located(context, features)
    except InvalidInput:  # It gave two values, so it is in no known segment.
        return None


def logged_segments(
    connection: sa.Connection, segments: Segments, numbers: Sequence[int]
) -> Ints | None:
    """The codes (n,) of these decisions, or None if there are no segments."""
    if not segments:
        return None
    found = {row.id: _located(segments, row) for row in read_rows(connection, numbers, *_COLUMNS)}
    return segments.codes([found.get(number) for number in numbers])


def segments_in(segments: Segments, rows: Sequence[sa.Row[*tuple[Any, ...]]]) -> Ints | None:
    """The same, for rows of the log that have their `answer` and `features`."""
    return segments.codes([_located(segments, row) for row in rows]) if segments else None


def _located(segments: Segments, row: sa.Row[*tuple[Any, ...]]) -> Context | None:
    try:
        return segments.located(orjson.loads(row.answer).get("context"), orjson.loads(row.features))
    except InvalidInput:  # It gave two values, so it is in no known segment.
        return None
