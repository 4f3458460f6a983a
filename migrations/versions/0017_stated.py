"""Store whether a revision's policy was stated, and when a worker that can train was last up."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

# A line that was given no policy started with these fields, and with nothing in any other.
_DEFAULTS = {
    "error": 1.0,
    "reject": 1.0,
    "extra_class": 0.5,
    "max_subset": 3,
    "guarantee": "certified",
    "confidence": 0.95,
    "posterior": "blend",
    "novelty": 0.005,
    "audit": 0.02,
    "retest": "hold",
    "on_alarm": "warn",
}


def upgrade() -> None:
    op.add_column("head", sa.Column("trainer_seen", sa.DateTime(timezone=True)))
    op.add_column(
        "revisions", sa.Column("stated", sa.Boolean, nullable=False, server_default=sa.true())
    )
    revisions = sa.table("revisions", *map(sa.column, ("revision", "cause", "policy", "stated")))
    unstated = []
    query = sa.select(*revisions.c["revision", "cause", "policy"]).order_by("revision")
    for number, cause, text in op.get_bind().execute(query):
        if _is_blank(policy := json.loads(text)):
            if cause in ("put", "schedule") or (cause == "start" and policy["note"]):
                break  # Somebody asked for no limits, so later copies of that are meant too.
            unstated.append(number)
    op.execute(revisions.update().where(revisions.c.revision.in_(unstated)).values(stated=False))


def downgrade() -> None:
    op.drop_column("revisions", "stated")
    op.drop_column("head", "trainer_seen")


def _is_blank(policy: dict[str, Any]) -> bool:
    fields = policy | policy["costs"] | {"costs": None, "note": None}
    return all(
        value == _DEFAULTS[name] if name in _DEFAULTS else not value
        for name, value in fields.items()
    )
