"""Add the shadow models."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "shadows",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("note", sa.Text),
        sa.Column("after_decision", ID, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("ended_at", MOMENT),
        sa.Column("ended_by", sa.Text),
        sa.Column("revision", ID),
    )


def downgrade() -> None:
    op.drop_table("shadows")
