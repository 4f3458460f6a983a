"""Reads from the log what a new model is to learn. How much is bounded, however long the log."""

from collections.abc import Collection

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools, Floats
from demur.ledger.head import read_head
from demur.ledger.log.reading import DecisionRows, read_decisions
from demur.ledger.log.retests import decisions_of_parts
from demur.ledger.log.search import Filter, find_ids, ids_after
from demur.model.bundle.kept_rows import CARRIED, CarriedRows
from demur.model.files import load_fields
from demur.model.model import Model
from demur.rules.rule.menu import LABEL
from demur.service.models.audits import CERTIFY, TUNE, UsableAudits
from demur.service.models.logged import encode_logged
from demur.tables.cells import spell
from demur.training.learning.line_data import LineData, LineRows, is_held_out, with_new_categories

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 10_000, 2_000_000, 1_000
_RECENT_DECISIONS = 5_000
_FEWEST_LOTS = 10


def read_line_data(
    connection: sa.Connection, model: Model, audits: UsableAudits | None = None
) -> LineData:
    """The latest inspected parts, whichever model decided them.

    Of `audits`, those that certify are left out, with their parts' other decisions and the rest of
    their lots. Those that tune are held out, since they are drawn just as the former are.
    """
    audits, group, end = audits or UsableAudits([], []), model.card["group"], read_head(connection)
    units = {each.unit for each in audits.of(CERTIFY)}
    namesakes = set[int]().union(*decisions_of_parts(connection, audits.ids(CERTIFY)).values())

    def read(numbers: Collection[int]) -> tuple[DecisionRows, Bools]:
        rows = read_decisions(connection, numbers, "features", "context", "truth")
        pairs = zip(rows.id.tolist(), _lots(rows, group), strict=True)
        return rows, np.array([number in namesakes or lot in units for number, lot in pairs], bool)

    log = ids_after(end, None)
    most = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // len(model.schema.features)))
    rows, reserved = read(find_ids(connection, log, most, Filter(answered=True), falling=True))
    rows = rows[~reserved & (rows.outcome > 0)]
    latest = read_decisions(connection, end.gaps.last(log, min(_RECENT_DECISIONS, 5 * most)))
    recent, reserved = read(latest.id[is_held_out(latest.id)])
    schema = with_new_categories(model.schema, rows.features[::-1].tolist())
    # With many lots, a lot is held out whole, by the id of its first part.
    firsts = dict(zip(_lots(rows, group)[::-1], rows.id[::-1].tolist(), strict=True))
    firsts.pop(None, None)

    def encode(rows: DecisionRows) -> tuple[LineRows, list[str]]:
        """A row that was sent to a model of other features is left out."""
        encoded = encode_logged(schema, rows := rows[::-1])
        rows = rows[encoded.readable]
        keys = rows.id
        if len(firsts) >= _FEWEST_LOTS:
            keys = np.array(list(map(firsts.get, _lots(rows, group), rows.id)), np.int64)
        tunes, is_audit = np.isin(rows.id, audits.ids(TUNE)), np.isin(rows.id, audits.ids())
        return LineRows(
            rows.id,
            encoded.x,
            rows.kind != LABEL,
            _chances_of_outcomes(rows, latest),
            np.where(is_audit, tunes, is_held_out(keys)),
            np.zeros(len(rows), np.int64) if encoded.segment is None else encoded.segment,
        ), rows.truth.tolist()

    carried = {}
    if CARRIED in model.files:
        old, is_reserved = read(load_fields(CarriedRows, model.files[CARRIED]).decisions)
        truths = zip(old.id.tolist(), old.truth, is_reserved, strict=True)
        carried = {number: None if out else truth for number, truth, out in truths if truth}
    return LineData(schema, *encode(rows), encode(recent[~reserved])[0], carried)


def _lots(rows: DecisionRows, group: str | None) -> list[str | None]:
    """The lot of each row that names one."""
    named = (sent.get(group) for sent in rows.features)
    return [None if lot is None else spell(lot) for lot in named]


def _chances_of_outcomes(rows: DecisionRows, latest: DecisionRows) -> Floats:
    """(n,) A label that ships gets one by an audit, or else as often as the `latest` ones did.

    One that had no chance of an audit stands for itself alone.
    """
    shipped = latest.answered[~latest.hold]
    anyway = shipped.mean() if len(shipped) else 0.0
    audit = rows.audit_probability
    may_ship = (rows.kind == LABEL) & ~rows.reason.astype(bool) & (audit > 0)
    return np.where(may_ship, audit + (1 - audit) * anyway, 1.0)
