"""API keys, as digests. A revoked key keeps its row, so authentication stays on without it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from demur.errors import InvalidInput, NotFound
from demur.ledger.head import next_id
from demur.ledger.schema import api_keys
from demur.ledger.times import now

Role = Literal["predict", "read", "review", "operate"]

_LIVE = api_keys.c.revoked_at.is_(None)


@dataclass(frozen=True)
class Key:
    id: int
    name: str
    role: Role
    digest: bytes
    created_at: datetime
    revoked_at: datetime | None = None


def add_key(connection: sa.Connection, name: str, role: Role, digest: bytes) -> None:
    """The head must be locked."""
    if connection.scalar(sa.select(api_keys.c.id).where(api_keys.c.name == name, _LIVE)):
        raise InvalidInput(
            f"There is a key named {name!r} already. Revoke it, or choose another name.",
            field="name",
        )
    key = Key(next_id(connection, api_keys), name, role, digest, now())
    connection.execute(api_keys.insert(), vars(key))


def mark_revoked(connection: sa.Connection, name: str) -> None:
    """The head must be locked."""
    update = api_keys.update().where(api_keys.c.name == name, _LIVE).values(revoked_at=now())
    if not connection.execute(update).rowcount:
        raise NotFound(f"No key named {name!r} is in use. `demur keys list` shows those that are.")


def list_keys(connection: sa.Connection) -> list[Key]:
    rows = connection.execute(api_keys.select().order_by(api_keys.c.id))
    return [Key(**row._asdict()) for row in rows]
