"""Add the state of learning, and store the files of bundles by their hashes."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "files",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "bundle_files",
        sa.Column("model", sa.Text, sa.ForeignKey("bundles.id"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, sa.ForeignKey("files.digest"), nullable=False),
    )
    op.create_index("ix_bundle_files_digest", "bundle_files", ["digest"])
    op.create_table(
        "learning",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("outcome", ID, nullable=False),
        sa.Column("decision", ID, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("until", MOMENT),
        sa.Column("failures", ID, nullable=False),
        sa.Column("trainer_seen", MOMENT),
        sa.Column("latest", sa.Text),
    )


def downgrade() -> None:
    op.drop_table("learning")
    op.drop_table("bundle_files")
    op.drop_table("files")
