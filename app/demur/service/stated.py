"""Forwards to what has replaced it."""

import sqlalchemy as sa

from demur.ledger.control.revisions import Revision

NOTICE = (
    "No limits are set yet, so every part is held. PUT /constraints sets them, and "
    '{"constraints": []} ships parts with no promise.'
)


def is_stated(_connection: sa.Connection, revision: Revision) -> bool:
    return revision.stated
