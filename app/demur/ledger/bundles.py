"""A copy of every bundle that has been served, so that a replica needs only the database."""

import sqlalchemy as sa

from demur.errors import NotFound
from demur.ledger.schema import bundles
from demur.ledger.times import now


def has_bundle(connection: sa.Connection, model: str) -> bool:
    return connection.scalar(sa.select(bundles.c.id).where(bundles.c.id == model)) is not None


def add_bundle(connection: sa.Connection, model: str, content: bytes) -> None:
    """Keep a packed bundle, unless it is here already. The head must be locked."""
    if not has_bundle(connection, model):
        connection.execute(bundles.insert(), {"id": model, "at": now(), "content": content})


def read_bundle(connection: sa.Connection, model: str) -> bytes:
    content = connection.scalar(sa.select(bundles.c.content).where(bundles.c.id == model))
    if content is None:
        raise NotFound(f"This database has never served a model {model}.")
    return bytes(content)
