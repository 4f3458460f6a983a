"""What idempotent writes answered. A receipt is committed with the write that it stands for."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from demur.errors import IdempotencyConflict
from demur.ledger.database import Database
from demur.ledger.head import lock_head
from demur.ledger.schema import receipts
from demur.ledger.times import now

_FIND = sa.select(receipts.c.key, receipts.c.request, receipts.c.answer).where(
    receipts.c.key.in_(sa.bindparam("keys", expanding=True))
)
_INSERT = receipts.insert()
_EXPIRED_AT_ONCE = 2000


class IdempotencyKey(NamedTuple):
    """Two digests: of the caller, route and Idempotency-Key, and of the request that had them."""

    key: bytes
    request: bytes


class Receipt(NamedTuple):
    request: bytes
    answer: bytes

    def answer_to(self, idempotency_key: IdempotencyKey) -> bytes:
        """The first answer, provided that `claim` repeats the first request."""
        if idempotency_key.request != self.request:
            raise IdempotencyConflict(
                "This Idempotency-Key was first sent with another request. Repeat that one byte "
                "for byte, or use a new key.",
                field="Idempotency-Key",
            )
        return self.answer


def find_receipts(connection: sa.Connection, keys: Collection[bytes]) -> dict[bytes, Receipt]:
    """Those that exist. That one does not is certain only while the head is locked."""
    rows = connection.execute(_FIND, {"keys": list(keys)})
    return {key: Receipt(request, answer) for key, request, answer in rows}


def add_receipts(connection: sa.Connection, new: Mapping[bytes, Receipt]) -> None:
    """The head must be locked."""
    at = now()
    rows = [{"key": key, "at": at, **receipt._asdict()} for key, receipt in new.items()]
    if rows:
        connection.execute(_INSERT, rows)


def recall(connection: sa.Connection, idempotency_key: IdempotencyKey | None) -> bytes | None:
    """What the first request with this claim was answered, if there was one."""
    receipt = idempotency_key and find_receipts(connection, [idempotency_key.key]).get(
        idempotency_key.key
    )
    return receipt.answer_to(idempotency_key) if idempotency_key and receipt else None


def remember(
    connection: sa.Connection, idempotency_key: IdempotencyKey | None, answer: bytes
) -> None:
    if idempotency_key:
        add_receipts(connection, {idempotency_key.key: Receipt(idempotency_key.request, answer)})


def recall_id(connection: sa.Connection, idempotency_key: IdempotencyKey | None) -> int | None:
    """For a write whose answer can be read again from the row that it stored."""
    answer = recall(connection, idempotency_key)
    return int(answer) if answer else None


def remember_id(
    connection: sa.Connection, idempotency_key: IdempotencyKey | None, number: int
) -> None:
    remember(connection, idempotency_key, b"%d" % number)


def expire_receipts(database: Database, before: datetime) -> bool:
    """Forget some receipts, few enough to hold up no decision. Returns whether more may be due."""
    oldest = sa.select(receipts.c.key).where(receipts.c.at < before).order_by(receipts.c.at)
    with database.read() as connection:
        keys = connection.scalars(oldest.limit(_EXPIRED_AT_ONCE)).all()
    if keys:
        with database.write() as connection:
            lock_head(connection)
            # Another worker may have expired one meanwhile, and a caller have used it anew.
            connection.execute(
                receipts.delete().where(receipts.c.key.in_(keys), receipts.c.at < before)
            )
    return len(keys) == _EXPIRED_AT_ONCE
