"""Add the dry runs of recalibrations."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "dry_runs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("key", sa.LargeBinary),
        sa.Column("lineage", ID, nullable=False),
        sa.Column("asked", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("last_outcome", ID, nullable=False),
        sa.Column("shown", sa.Text, nullable=False),
        sa.Column("revision", ID),
        sa.Column("used", sa.Text),
        sa.Column("bundle", sa.LargeBinary),
    )


def downgrade() -> None:
    op.drop_table("dry_runs")
