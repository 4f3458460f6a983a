"""The segments of logged decisions, as a model that may not have made them sees them."""

from functools import partial
from typing import Any

from demur.arrays import Ints
from demur.errors import InvalidInput
from demur.ledger.log.reading import DecisionRows
from demur.tables.schema.context import Context
from demur.tables.schema.segments import Segments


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
