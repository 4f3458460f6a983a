"""Let a scheduled change keep newer limits, and record who settled it."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for column in (
        sa.Column("keep_newer", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("known", sa.Text),
        sa.Column("settled_at", sa.DateTime(timezone=True)),
        sa.Column("settled_by", sa.Text),
    ):
        op.add_column("schedule", column)


def downgrade() -> None:
    for name in ("settled_by", "settled_at", "known", "keep_newer"):
        op.drop_column("schedule", name)
