"""Create the ledger, with its head row."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    head = op.create_table(
        "head",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("ledger", sa.Text, nullable=False),
        sa.Column("revision", ID, nullable=False),
        sa.Column("last_decision", ID, nullable=False),
        sa.CheckConstraint("id = 1", name="one_row"),
    )
    op.bulk_insert(
        head, [{"id": 1, "ledger": str(uuid.uuid4()), "revision": 0, "last_decision": 0}]
    )
    op.create_table(
        "bundles",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "revisions",
        sa.Column("revision", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("model", sa.Text, sa.ForeignKey("bundles.id"), nullable=False),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("result", sa.Text, nullable=False),
    )
    op.create_table(
        "refusals",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("revision", ID, nullable=False),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("refusal", sa.Text, nullable=False),
    )
    op.create_table(
        "schedule",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("if_revision", ID),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("revision", ID),
        sa.Column("detail", sa.Text),
    )
    op.create_index("ix_schedule_status", "schedule", ["status", "at"])
    op.create_table(
        "decisions",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("revision", ID, nullable=False),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("audit", sa.Boolean, nullable=False),
        sa.Column("ref", sa.Text),
        sa.Column("answer", sa.LargeBinary, nullable=False),
        sa.Column("features", sa.LargeBinary, nullable=False),
    )


def downgrade() -> None:
    for table in ("decisions", "schedule", "refusals", "revisions", "bundles", "head"):
        op.drop_table(table)
