"""Add the accounts of running limits, and the history of their balances."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_index("ix_steps_after_decision", "steps", ["after_decision", "id"])
    op.create_table(
        "budget",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("version", ID, nullable=False),
        sa.Column("settled", ID, nullable=False),
        sa.Column("seen", ID, nullable=False),
        sa.Column("outcome", ID, nullable=False),
        sa.Column("most_in_flight", ID, nullable=False),
        sa.Column("accounts", sa.Text, nullable=False),
    )
    op.create_table(
        "balances",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("after_decision", ID, nullable=False),
        sa.Column("accounts", sa.Text, nullable=False),
    )
    op.create_index("ix_balances_at", "balances", ["at"])


def downgrade() -> None:
    op.drop_table("balances")
    op.drop_table("budget")
    op.drop_index("ix_steps_after_decision", "steps")
