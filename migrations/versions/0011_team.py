"""Add claims, second inspections, webhooks, and the facts of an alarm."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "claims",
        sa.Column("decision", Id, primary_key=True, autoincrement=False),
        sa.Column("inspector", sa.Text, nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "rechecks",
        sa.Column("decision", Id, primary_key=True, autoincrement=False),
        sa.Column("done", sa.Boolean, nullable=False),
        sa.Column("first_by", sa.Text, nullable=False),
        sa.Column("first_class", sa.Text, nullable=False),
        sa.Column("second_by", sa.Text),
        sa.Column("second_class", sa.Text),
    )
    op.create_index("ix_rechecks_done", "rechecks", ["done", "decision"])
    op.create_table(
        "webhooks",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("secret", sa.Text, nullable=False),
        sa.Column("events", sa.Text, nullable=False),
        sa.Column("cursor", sa.Text, nullable=False),
        sa.Column("failures", Id, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("gone", sa.Boolean, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("until", sa.DateTime(timezone=True)),
    )
    op.add_column("alarms", sa.Column("facts", sa.Text))


def downgrade() -> None:
    op.drop_column("alarms", "facts")
    for table in ("webhooks", "rechecks", "claims"):
        op.drop_table(table)
