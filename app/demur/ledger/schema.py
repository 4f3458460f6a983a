"""The tables. The migrations build them, and a test checks that the two agree."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

MAX_ID = 2**63 - 1
KINDS = ("label", "subset", "reject")  # The values of a column `decision`.

_EPOCH, _MILLISECOND = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)


class Moment(sa.TypeDecorator[datetime]):
    """A time that comes back in UTC. SQLite keeps no offset, so it must go in as UTC too."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Milliseconds(sa.TypeDecorator[datetime]):
    """A time kept as ms since 1970, which is smaller than text and quicker to read."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MILLISECOND

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MILLISECOND


class JsonText(sa.TypeDecorator[Any]):
    """JSON kept as text. PostgreSQL's jsonb would reorder its keys and refuse a NUL in it."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


# SQLite makes a primary key the rowid only if its type is spelled INTEGER, which has 64 bits.
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

_HAS_REF = sa.text("ref IS NOT NULL")
_IS_OPEN = sa.text("acknowledged_at IS NULL")

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

head = sa.Table(
    "head",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("ledger", sa.Text, nullable=False),  # A UUID that tells this log from any other.
    sa.Column("revision", Id, nullable=False),  # 0 until the first one is stored.
    sa.Column("last_decision", Id, nullable=False),
    sa.Column("last_at", sa.BigInteger, nullable=False),  # Its time, in ms since 1970.
    # Decisions up to this one are deleted. Under its old name, 0.2 could go on using the tables.
    sa.Column("pruned_through", Id, nullable=False, key="last_pruned"),
    sa.Column("last_outcome", Id, nullable=False, server_default="0"),
    sa.Column("step", Id, nullable=False, server_default="0"),
    sa.Column("pruned_at", Moment),  # When `last_pruned` was decided, if any was pruned.
    sa.Column("home", JsonText),  # Where it was last written. A copy is elsewhere: see restores.py.
    sa.Column("writes", sa.BigInteger, nullable=False, server_default="0"),  # On SQLite.
    sa.Column("gaps", JsonText),  # By table, the ids that were skipped: see gaps.py.
    sa.Column("falls", JsonText),  # See falls.py.
    sa.Column("trainer_seen", Moment),  # When a worker that can train was last alive.
    sa.Column("layout", Id, nullable=False, server_default="0"),  # That of the last commit.
    sa.CheckConstraint("id = 1", name="one_row"),
)

bundles = sa.Table(
    "bundles",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("at", Moment, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# The files of the bundles, by their SHA-256 and compressed: see bundles.py.
files = sa.Table(
    "files",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

bundle_files = sa.Table(
    "bundle_files",
    metadata,
    sa.Column("model", sa.Text, sa.ForeignKey("bundles.id"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, sa.ForeignKey("files.digest"), nullable=False),
    sa.Index(None, "digest"),
)

# Slow work, such as a refit, and what came of it: see jobs.py.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("until", Moment),
    sa.Column("progress", sa.Text),
    sa.Column("request", JsonText, nullable=False),
    sa.Column("result", JsonText),
    sa.Column("error", JsonText),
    sa.Column("revision", Id),
    sa.Column("bundle", sa.LargeBinary),
)

revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("revision", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("author", sa.Text),
    sa.Column("cause", sa.Text, nullable=False),
    sa.Column("model", sa.Text, sa.ForeignKey("bundles.id"), nullable=False),
    sa.Column("policy", JsonText, nullable=False),
    sa.Column("rule", JsonText, nullable=False),
    sa.Column("result", JsonText, nullable=False),
    sa.Column("after_decision", Id, nullable=False, server_default="0"),  # The last id before it.
    sa.Column("stated", sa.Boolean, nullable=False, server_default=sa.true()),
)

steps = sa.Table(
    "steps",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("after_decision", Id, nullable=False),  # The last before it.
    sa.Column("state", JsonText, nullable=False),
    sa.Index(None, "after_decision", "id"),
)

# The accounts of the running limits: see budget.py.
budget = sa.Table(
    "budget",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("version", Id, nullable=False),
    sa.Column("settled", Id, nullable=False),
    sa.Column("seen", Id, nullable=False),
    sa.Column("outcome", Id, nullable=False),
    sa.Column("most_in_flight", Id, nullable=False),
    sa.Column("accounts", JsonText, nullable=False),
)

balances = sa.Table(
    "balances",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("after_decision", Id, nullable=False),
    sa.Column("accounts", JsonText, nullable=False),
    sa.Index(None, "at"),
)

shadows = sa.Table(
    "shadows",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("note", sa.Text),
    sa.Column("after_decision", Id, nullable=False),  # The last before it.
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("ended_at", Moment),
    sa.Column("ended_by", sa.Text),
    sa.Column("revision", Id),  # The revision that made it active.
)

refusals = sa.Table(
    "refusals",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("author", sa.Text),
    sa.Column("cause", sa.Text, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("revision", Id, nullable=False),  # The one that stayed active.
    sa.Column("policy", JsonText, nullable=False),
    sa.Column("refusal", JsonText, nullable=False),
)

schedule = sa.Table(
    "schedule",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),  # When it is due.
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("author", sa.Text),
    sa.Column("policy", JsonText, nullable=False),
    sa.Column("if_revision", Id),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("revision", Id),  # The revision that applied it.
    sa.Column("detail", JsonText),  # Why it was not applied.
    sa.Column("keep_newer", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("known", JsonText),  # The policies that were active or pending when it was made.
    sa.Column("settled_at", Moment),
    sa.Column("settled_by", sa.Text),
    sa.Index(None, "status", "at"),
)

# The names of what is packed in the decisions: see decisions.py.
layouts = sa.Table(
    "layouts",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("classes", JsonText, nullable=False),
    sa.Column("features", JsonText, nullable=False),
    sa.Column("uncertainties", JsonText, nullable=False),
)

# It has no foreign key, which would be checked once a row. The head is checked once a commit.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Milliseconds, nullable=False),
    sa.Column("revision", Id, nullable=False),
    sa.Column("step", Id, nullable=False),
    sa.Column("layout", Id, nullable=False),
    sa.Column("audit_probability", sa.Double, nullable=False),
    sa.Column("retest_of", Id, nullable=False),  # 0 for a part's first decision.
    sa.Column("hold", sa.Boolean, nullable=False),
    sa.Column("audit", sa.Boolean, nullable=False),
    sa.Column("answered", sa.Boolean, nullable=False, server_default=sa.false()),  # Has an outcome.
    sa.Column("retest", sa.Boolean, nullable=False),  # It was held as one, and is no new part.
    sa.Column("reworked", sa.Boolean, nullable=False),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("ref", sa.Text),  # Without its outer spaces.
    sa.Column("classes", sa.LargeBinary, nullable=False),
    sa.Column("notes", sa.LargeBinary, nullable=False),  # Any other ref sent, context, warnings.
    sa.Column("scores", sa.LargeBinary, nullable=False),
    sa.Column("features", sa.LargeBinary, nullable=False),
    sa.Index(None, "decision", "hold", "audit", "answered", "id"),
    sa.Index(None, "ref", "id", sqlite_where=_HAS_REF, postgresql_where=_HAS_REF),
)

# An index of the contexts in the decisions' notes: see contexts.py.
contexts = sa.Table(
    "contexts",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),  # The decision's.
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("audit", sa.Boolean, nullable=False),
    sa.Column("answered", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("hold", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index(None, "name", "value", "decision", "hold", "audit", "answered", "id"),
    sqlite_with_rowid=False,
)

# Apart from the decisions, so that no reading of the log passes over them: see pictures.py.
pictures = sa.Table(
    "pictures",
    metadata,
    sa.Column("decision", Id, primary_key=True, autoincrement=False),
    sa.Column("media_type", sa.Text, nullable=False),
    sa.Column("heat", JsonText),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

outcomes = sa.Table(
    "outcomes",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("decision", Id, nullable=False),
    sa.Column("ref", sa.Text),
    sa.Column("truth", sa.Text, nullable=False),
    sa.Column("inspector", sa.Text),
    sa.Column("author", sa.Text),
    sa.Column("replaces", Id),
    sa.Column("note", sa.Text),
    sa.Column("new_class", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index(None, "decision", "id"),
)

# Who is looking at which part, and the second inspections: see reviews.py.
claims = sa.Table(
    "claims",
    metadata,
    sa.Column("decision", Id, primary_key=True, autoincrement=False),
    sa.Column("inspector", sa.Text, nullable=False),
    sa.Column("until", Moment, nullable=False),
)

rechecks = sa.Table(
    "rechecks",
    metadata,
    sa.Column("decision", Id, primary_key=True, autoincrement=False),
    sa.Column("done", sa.Boolean, nullable=False),
    sa.Column("first_by", sa.Text, nullable=False),
    sa.Column("first_class", sa.Text, nullable=False),
    sa.Column("second_by", sa.Text),
    sa.Column("second_class", sa.Text),
    sa.Column("second_note", sa.Text),
    sa.Column("handed_to", JsonText),  # The inspectors who were given it blind.
    sa.Index(None, "done", "decision"),
)

# The receivers of events, each with its place in the ledger: see webhooks.py.
webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("secret", sa.Text, nullable=False),
    sa.Column("events", JsonText, nullable=False),
    sa.Column("cursor", JsonText, nullable=False),
    sa.Column("failures", Id, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("gone", sa.Boolean, nullable=False),
    sa.Column("holder", sa.Text),
    sa.Column("until", Moment),
    sa.Column("format", sa.Text),
)

new_classes = sa.Table(
    "new_classes",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("parts", Id, nullable=False),
)

alarms = sa.Table(
    "alarms",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("revision", Id, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Column("acknowledged_at", Moment),
    sa.Column("acknowledged_by", sa.Text),
    sa.Column("resume_after", Id),
    sa.Column("facts", JsonText),
    sa.Index(None, "model", "kind", "name", "id"),
    sa.Index(None, "id", sqlite_where=_IS_OPEN, postgresql_where=_IS_OPEN),
)

# The counts of decisions in each slot of time: see counts.py.
tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("slot", Id, primary_key=True, autoincrement=False),
    sa.Column("last_decision", Id, nullable=False),
    sa.Column("label", Id, nullable=False),
    sa.Column("subset", Id, nullable=False),
    sa.Column("reject", Id, nullable=False),
    sa.Column("audit", Id, nullable=False),
)

receipts = sa.Table(
    "receipts",
    metadata,
    sa.Column("key", sa.LargeBinary, primary_key=True),
    sa.Column("at", Moment, nullable=False),
    sa.Column("request", sa.LargeBinary, nullable=False),
    sa.Column("answer", sa.LargeBinary, nullable=False),
    sa.Index(None, "at"),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("digest", sa.LargeBinary, nullable=False),  # SHA-256.
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("revoked_at", Moment),
)
