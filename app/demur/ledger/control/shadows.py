"""The shadow models. Only the latest can be watching; the others say what became of them."""

from typing import Literal

import sqlalchemy as sa
from pydantic import Field

from demur.errors import NotFound
from demur.ledger.head import Head, next_id
from demur.ledger.schema import shadows
from demur.ledger.times import now
from demur.shapes import Resource, Stamp

Status = Literal["watching", "promoted", "replaced", "removed"]


class PlacedShadow(Resource):
    model: str
    at: Stamp = Field(description="When it was placed.")
    after_decision: int = Field(description="The last decision before then.")
    note: str | None


class PastShadow(PlacedShadow, json_schema_serialization_defaults_required=True):
    id: int = Field(exclude=True)
    status: Status = "watching"
    ended_at: Stamp | None = None
    ended_by: str | None = None
    revision: int | None = Field(default=None, description="The one that made it active.")


Shadow = PastShadow  # The API lists them under that name, even the one that is watching.


def latest_shadows(connection: sa.Connection, limit: int) -> list[Shadow]:
    """Newest first."""
    query = shadows.select().order_by(shadows.c.id.desc()).limit(limit)
    return [Shadow.of(row) for row in connection.execute(query)]


def find_shadow(connection: sa.Connection) -> Shadow | None:
    """The one that is watching."""
    return next((each for each in latest_shadows(connection, 1) if each.status == "watching"), None)


def read_shadow(connection: sa.Connection) -> Shadow:
    """The one that is watching. If none is, the error says what became of the last."""
    fate = ""
    for last in latest_shadows(connection, 1):
        if last.status == "watching":
            return last
        became = f", as revision {last.revision}" if last.revision else ""
        fate = f" The last one, {last.model}, was {last.status}{became}."
    raise NotFound(f"There is no shadow model.{fate} `demur deploy MODEL --shadow` places one.")


def add_shadow(connection: sa.Connection, locked: Head, model: str, note: str | None) -> Shadow:
    """Make `model` the shadow. If it is so already, it keeps its place in the log."""
    earlier = find_shadow(connection)
    if earlier and earlier.model == model:
        kept = earlier if note is None else earlier.model_copy(update={"note": note})
        connection.execute(shadows.update().where(shadows.c.id == kept.id).values(note=kept.note))
        return kept
    if earlier:
        end_shadow(connection, earlier, "replaced")
    number = next_id(connection, shadows)
    shadow = Shadow(
        id=number, at=now(), model=model, note=note, after_decision=locked.last_decision
    )
    connection.execute(shadows.insert(), dict(shadow))
    return shadow


def end_shadow(
    connection: sa.Connection,
    shadow: Shadow,
    status: Status,
    author: str | None = None,
    revision: int | None = None,
) -> None:
    """The head must be locked."""
    ended = {"status": status, "ended_at": now(), "ended_by": author, "revision": revision}
    connection.execute(shadows.update().where(shadows.c.id == shadow.id).values(ended))
