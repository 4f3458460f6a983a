"""Reads from the log what a new model is to learn. How much is bounded, however long the log."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from demur.arrays import Bools
from demur.errors import InvalidInput
from demur.ledger.head import read_head
from demur.ledger.log.audits import read_rows
from demur.ledger.log.outcomes import latest_outcomes
from demur.ledger.log.search import Filter, find_ids, ids_after
from demur.model.bundle.array_files import load_fields
from demur.model.bundle.kept_rows import CARRIED, CarriedRows
from demur.model.model import Model
from demur.service.log.segments import logged_segments
from demur.tables.cells import spell
from demur.tables.schema.features import Schema
from demur.training.learning.lesson import Lesson, Parts, is_held_out, with_new_categories

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 10_000, 2_000_000, 1_000
_RECENT_DECISIONS = 5_000
_FEWEST_LOTS = 10


class Logged(NamedTuple):
    id: int
    kind: str
    audit: bool
    features: dict[str, Any]


def read_lesson(
    connection: sa.Connection,
    model: Model,
    is_reserved: Callable[[Logged], bool] = lambda row: False,
) -> Lesson:
    """The latest inspected parts, whichever model decided them, but none that `is_reserved`."""
    end = read_head(connection)
    log = ids_after(end, None)
    most = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // len(model.schema.features)))
    answered = find_ids(connection, log, most, Filter(answered=True), falling=True)
    rows = _read(connection, answered)
    found = latest_outcomes(connection, answered)
    reserved = {row.id for row in rows if is_reserved(row)}
    rows = [row for row in rows if row.id in found and row.id not in reserved]
    schema = with_new_categories(model.schema, [row.features for row in rows])
    held_out = _holding_out(model.card.get("group"), rows)

    latest = np.array(
        end.gaps.listed(end.gaps.last(log, min(_RECENT_DECISIONS, 5 * most))), np.int64
    )
    recent = _read(connection, latest[is_held_out(latest)].tolist())
    recent = [row for row in recent if not is_reserved(row)]
    inspected, sample = (_encode(connection, schema, each, held_out) for each in (rows, recent))
    truths = [found[number].truth for number in inspected.decisions.tolist()]
    return Lesson(
        schema, inspected, truths, sample, _carried_truths(connection, model, is_reserved)
    )


def _read(connection: sa.Connection, numbers: Sequence[int]) -> list[Logged]:
    rows = read_rows(connection, numbers, "decision", "audit", "features")
    return [Logged(row.id, row.decision, row.audit, orjson.loads(row.features)) for row in rows][
        ::-1
    ]


def _holding_out(group: str | None, rows: Sequence[Logged]) -> Callable[[Logged], int]:
    """Gives the id by which a row is held out: its own, or with many lots its lot's first."""
    firsts = {spell(row.features[group]): row.id for row in rows if group and group in row.features}
    if group is None or len(firsts) < _FEWEST_LOTS:
        return lambda row: row.id
    return lambda row: firsts.get(spell(row.features.get(group)), row.id)


def _encode(
    connection: sa.Connection,
    schema: Schema,
    rows: Sequence[Logged],
    held_out_by: Callable[[Logged], int],
) -> Parts:
    """A row that was sent to a model of other features is left out."""
    kept, x = [], []
    for row in rows:
        with suppress(InvalidInput, KeyError):
            x.append(np.array(schema.encode([row.features[name] for name in schema.names])[0]))
            kept.append(row)
    held_out: Bools = is_held_out(np.array(list(map(held_out_by, kept)), np.int64))
    numbers = [row.id for row in kept]
    segment = logged_segments(connection, schema.segments, numbers)
    return Parts(
        np.array(numbers, np.int64),
        np.array(x).reshape(len(kept), len(schema.features)),
        np.array([row.kind != "label" for row in kept], bool),
        held_out,
        np.zeros(len(kept), np.int64) if segment is None else segment,
    )


def _carried_truths(
    connection: sa.Connection, model: Model, is_reserved: Callable[[Logged], bool]
) -> Mapping[int, str | None]:
    if CARRIED not in model.files:
        return {}
    numbers = load_fields(CarriedRows, model.files[CARRIED]).decisions.tolist()
    found = latest_outcomes(connection, numbers)
    return {
        row.id: None if is_reserved(row) else found[row.id].truth
        for row in _read(connection, numbers)
        if row.id in found
    }
