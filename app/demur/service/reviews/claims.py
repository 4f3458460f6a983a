"""Hands each held part to one inspector at a time."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Annotated, Any

import orjson
import sqlalchemy as sa
from pydantic import Field

from demur.ledger import reviews
from demur.ledger.audits import read_rows
from demur.ledger.database import Database
from demur.ledger.decisions import document
from demur.ledger.head import Head, lock_head
from demur.ledger.schema import MAX_ID
from demur.ledger.search import Filter, find_ids, ids_after
from demur.ledger.times import now, stamp
from demur.model.model import Model
from demur.rules.policy.fields import Document, Text

Id = Annotated[int, Field(strict=True, ge=0, le=MAX_ID)]

_SHOWN_BLIND = ("id", "at", "ref", "context", "revision", "model", "audit", "hold")


class ClaimRequest(Document):
    """A claim replaces the inspector's last one, whose parts come first again."""

    by: Annotated[Text, Field(min_length=1, max_length=200)] | None = Field(
        None, description="Who asks. By default, the name of the key."
    )
    limit: int = Field(1, strict=True, ge=0, le=100, description="0 gives everything back.")
    id: Id | None = Field(None, description="Only this part, if it is free.")
    skip: list[Id] = Field([], max_length=1000, description="Parts to leave to the others.")


def claim_parts(
    database: Database, asked: ClaimRequest, who: str, model: Model, seconds: float
) -> dict[str, Any]:
    """The body of POST /reviews/claim."""
    length = timedelta(seconds=seconds)
    with database.write() as connection:
        locked = lock_head(connection)
        numbers = list(islice(_free_parts(connection, locked, asked, who, length), asked.limit))
        until = now() + length
        reviews.replace_claims(connection, who, numbers, until)
        columns = "at", "answer", "features", "answered"
        rows = {row.id: row for row in read_rows(connection, numbers, *columns)}
    return {"decisions": [_show(rows[each], model) for each in numbers], "until": stamp(until)}


def _free_parts(
    connection: sa.Connection, locked: Head, asked: ClaimRequest, who: str, length: timedelta
) -> Iterator[int]:
    """Audits come first, since the guarantees wait on them. Second inspections come next."""
    claims, log = reviews.live_claims(connection, length), ids_after(locked, None)
    passed = {number for number, holder in claims.items() if holder != who} | set(asked.skip)
    own = sorted(number for number, holder in claims.items() if holder == who)
    own = own if asked.id is None else [asked.id]
    drawn, most = reviews.rechecks_of(connection, own), asked.limit + len(passed) + len(own)
    rows = {row.id: row for row in read_rows(connection, own, "decision", "audit", "answered")}

    def is_open(number: int) -> bool:
        if number in drawn:
            return not drawn[number].done and drawn[number].first_by != who
        row = rows.get(number)
        return row is not None and not row.answered and (row.audit or row.decision != "label")

    for source in (
        lambda: filter(is_open, own),
        lambda: find_ids(connection, log, most, Filter(pending=True, audit=True)),
        lambda: reviews.open_rechecks(connection, most, but=who),
        lambda: find_ids(connection, log, most, Filter(pending=True, audit=False)),
    ):
        for number in source():
            if number not in passed:
                passed.add(number)
                yield number
        if asked.id is not None:
            return


def _show(row: sa.Row[*tuple[Any, ...]], model: Model) -> dict[str, Any]:
    """A blind part has nothing of the model's answer, which may be all that its features are."""
    decision: dict[str, Any] = orjson.loads(document(row.id, stamp(row.at), row.answer))
    features = orjson.loads(row.features)
    is_blind = decision["audit"] or row.answered
    if is_blind:
        classes, decision = (
            decision["probabilities"],
            {k: decision[k] for k in _SHOWN_BLIND if k in decision},
        )
        scores = {*classes, *(model.schema.names if model.schema.members else ())}
        features = {
            name: value
            for name, value in features.items()
            if not {name, name.rpartition("@")[0]} & scores
        }
    return decision | {"features": features, "blind": is_blind, "recheck": row.answered}
