"""Add steps, and keep beside each decision the scores that its rule looked at."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("decisions", sa.Column("scores", sa.LargeBinary))
    op.add_column("head", sa.Column("step", ID, nullable=False, server_default="0"))
    op.create_table(
        "steps",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("after_decision", ID, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
    )


def downgrade() -> None:
    op.drop_table("steps")
    op.drop_column("head", "step")
    op.drop_column("decisions", "scores")
