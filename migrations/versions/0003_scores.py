"""Keep beside each decision the scores that its rule looked at."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("decisions", sa.Column("scores", sa.LargeBinary))


def downgrade() -> None:
    op.drop_column("decisions", "scores")
