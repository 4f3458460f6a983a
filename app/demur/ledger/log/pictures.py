"""The pictures of decisions, as they were sent."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from demur.errors import NotFound
from demur.ledger.schema import pictures


class StoredPicture(NamedTuple):
    media_type: str
    heat: list[list[float]] | None
    content: bytes


def add_pictures(connection: sa.Connection, by_decision: Mapping[int, StoredPicture]) -> None:
    rows = [{"decision": number, **each._asdict()} for number, each in by_decision.items()]
    connection.execute(pictures.insert(), rows)


def read_picture(connection: sa.Connection, number: int) -> StoredPicture:
    row = connection.execute(pictures.select().where(pictures.c.decision == number)).one_or_none()
    if row is None:
        raise NotFound(
            f"Decision {number} has no picture. None was sent, or it was not kept "
            "(DEMUR_KEEP_IMAGES), or it has been pruned."
        )
    return StoredPicture(*row[1:])


def describe_picture(connection: sa.Connection, number: int) -> dict[str, Any] | None:
    query = sa.select(*pictures.c["media_type", "heat"]).where(pictures.c.decision == number)
    row = connection.execute(query).one_or_none()
    return {"media_type": row.media_type, "heat": row.heat} if row else None


def with_pictures(connection: sa.Connection, numbers: Collection[int]) -> set[int]:
    query = sa.select(pictures.c.decision).where(pictures.c.decision.in_(numbers))
    return set(connection.scalars(query))


def count_pictures(connection: sa.Connection, last: int) -> int:
    query = sa.select(sa.func.count(pictures.c.decision)).where(pictures.c.decision <= last)
    return connection.execute(query).scalar_one()
