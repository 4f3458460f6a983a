"""Receipts: the stored answer for each idempotency key, committed with the write itself."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from demur.errors import IdempotencyConflict
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.schema import receipts
from demur.ledger.times import now

_FIND = sa.select(receipts.c.key, receipts.c.request, receipts.c.answer).where(
    receipts.c.key.in_(sa.bindparam("keys", expanding=True))
)
_INSERT = receipts.insert()
_EXPIRED_AT_ONCE = 2000


class IdempotencyKey(NamedTuple):
    """`key` hashes the caller, route and header. `request` hashes the query and body."""

    key: bytes
    request: bytes


class Receipt(NamedTuple):
    request: bytes
    answer: bytes

    def answer_to(self, idempotency_key: IdempotencyKey) -> bytes:
        """The stored answer. Raises if the key was first sent with another request."""
        if idempotency_key.request != self.request:
            raise IdempotencyConflict(
                "This Idempotency-Key was first sent with another request. Repeat that one byte "
                "for byte, or use a new key.",
                field="Idempotency-Key",
            )
        return self.answer


def find_receipts(connection: sa.Connection, keys: Collection[bytes]) -> dict[bytes, Receipt]:
    """The receipts of these keys. Unless the head is locked, a missing one may yet appear."""
    rows = connection.execute(_FIND, {"keys": list(keys)})
    return {key: Receipt(request, answer) for key, request, answer in rows}


def add_receipts(connection: sa.Connection, new: Mapping[bytes, Receipt]) -> None:
    """The head must be locked."""
    at = now()
    rows = [{"key": key, "at": at, **receipt._asdict()} for key, receipt in new.items()]
    if rows:
        connection.execute(_INSERT, rows)


def recall(connection: sa.Connection, idempotency_key: IdempotencyKey | None) -> bytes | None:
    """The stored answer for this idempotency key, if it has been used."""
    if idempotency_key is None:
        return None
    receipt = find_receipts(connection, [idempotency_key.key]).get(idempotency_key.key)
    return receipt.answer_to(idempotency_key) if receipt else None


def remember(
    connection: sa.Connection, idempotency_key: IdempotencyKey | None, answer: bytes
) -> None:
    if idempotency_key:
        add_receipts(connection, {idempotency_key.key: Receipt(idempotency_key.request, answer)})


def recall_id(connection: sa.Connection, idempotency_key: IdempotencyKey | None) -> int | None:
    """`recall` for a write whose receipt holds only the id of the row that it stored."""
    answer = recall(connection, idempotency_key)
    return int(answer) if answer else None


def remember_id(
    connection: sa.Connection, idempotency_key: IdempotencyKey | None, number: int
) -> None:
    remember(connection, idempotency_key, b"%d" % number)


def expire_receipts(database: Database, before: datetime, after: datetime | None = None) -> bool:
    """Delete one small batch of those from `before` or `after`. Says whether more may be left."""
    expired = sa.or_(receipts.c.at < before, receipts.c.at > after if after else sa.false())
    oldest = sa.select(receipts.c.key).where(expired)
    with database.read() as connection:
        keys = connection.scalars(oldest.limit(_EXPIRED_AT_ONCE)).all()
    if keys:
        with database.write() as connection:
            lock_head(connection)
            # Another worker may have expired one meanwhile, and a caller reused its key.
            connection.execute(receipts.delete().where(receipts.c.key.in_(keys), expired))
    return len(keys) == _EXPIRED_AT_ONCE
