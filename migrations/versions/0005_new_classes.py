"""Add an outcome's note, and the classes that inspectors found and the model lacked."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("outcomes", sa.Column("note", sa.Text))
    op.add_column(
        "outcomes", sa.Column("new_class", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "new_classes",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("parts", ID, nullable=False),
    )


def downgrade() -> None:
    op.drop_table("new_classes")
    op.drop_column("outcomes", "new_class")
    op.drop_column("outcomes", "note")
