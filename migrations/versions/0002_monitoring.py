"""Add outcomes, alarms and the tallies of decisions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
IS_OPEN = sa.text("acknowledged_at IS NULL")


def upgrade() -> None:
    op.add_column("head", sa.Column("last_outcome", ID, nullable=False, server_default="0"))
    op.add_column("revisions", sa.Column("after_decision", ID, nullable=False, server_default="0"))
    op.execute(
        "UPDATE revisions SET after_decision = (SELECT last_pruned FROM head) + "
        "(SELECT count(*) FROM decisions WHERE decisions.revision < revisions.revision)"
    )
    op.add_column(
        "decisions", sa.Column("answered", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.drop_index("ix_decisions_decision", "decisions")
    op.create_index("ix_decisions_decision", "decisions", ["decision", "audit", "answered", "id"])
    op.create_table(
        "outcomes",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("decision", ID, nullable=False),
        sa.Column("ref", sa.Text),
        sa.Column("truth", sa.Text, nullable=False),
        sa.Column("inspector", sa.Text),
        sa.Column("author", sa.Text),
        sa.Column("replaces", ID),
    )
    op.create_index("ix_outcomes_decision", "outcomes", ["decision", "id"])
    op.create_table(
        "alarms",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("revision", ID, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("acknowledged_at", MOMENT),
        sa.Column("acknowledged_by", sa.Text),
        sa.Column("resume_after", ID),
    )
    op.create_index("ix_alarms_model", "alarms", ["model", "kind", "name", "id"])
    op.create_index(
        "ix_alarms_id", "alarms", ["id"], sqlite_where=IS_OPEN, postgresql_where=IS_OPEN
    )
    op.create_table(
        "tallies",
        sa.Column("slot", ID, primary_key=True, autoincrement=False),
        sa.Column("last_decision", ID, nullable=False),
        sa.Column("label", ID, nullable=False),
        sa.Column("subset", ID, nullable=False),
        sa.Column("reject", ID, nullable=False),
        sa.Column("audit", ID, nullable=False),
    )


def downgrade() -> None:
    for table in ("tallies", "alarms", "outcomes"):
        op.drop_table(table)
    op.drop_index("ix_decisions_decision", "decisions")
    op.create_index("ix_decisions_decision", "decisions", ["decision", "audit", "id"])
    op.drop_column("decisions", "answered")
    op.drop_column("revisions", "after_decision")
    op.drop_column("head", "last_outcome")
