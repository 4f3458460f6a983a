"""Create the ledger, with its head row."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
HAS_REF = sa.text("ref IS NOT NULL")


def upgrade() -> None:
    head = op.create_table(
        "head",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("ledger", sa.Text, nullable=False),
        sa.Column("revision", ID, nullable=False),
        sa.Column("last_decision", ID, nullable=False),
        sa.Column("last_at", sa.BigInteger, nullable=False),
        sa.Column("last_pruned", ID, nullable=False),
        sa.CheckConstraint("id = 1", name="one_row"),
    )
    zeros = dict.fromkeys(("revision", "last_decision", "last_at", "last_pruned"), 0)
    op.bulk_insert(head, [{"id": 1, "ledger": str(uuid.uuid4()), **zeros}])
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
    op.create_index("ix_decisions_decision", "decisions", ["decision", "audit", "id"])
    op.create_index(
        "ix_decisions_ref",
        "decisions",
        ["ref", "id"],
        sqlite_where=HAS_REF,
        postgresql_where=HAS_REF,
    )
    op.create_table(
        "receipts",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("request", sa.LargeBinary, nullable=False),
        sa.Column("answer", sa.LargeBinary, nullable=False),
    )
    op.create_index("ix_receipts_at", "receipts", ["at"])
    op.create_table(
        "api_keys",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("revoked_at", MOMENT),
    )


def downgrade() -> None:
    for table in (
        "api_keys",
        "receipts",
        "decisions",
        "schedule",
        "refusals",
        "revisions",
        "bundles",
        "head",
    ):
        op.drop_table(table)
