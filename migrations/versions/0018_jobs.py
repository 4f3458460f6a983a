"""Turn the state of learning and the dry runs into jobs, and split the bundles of demur 0.1."""

import io
import json
import secrets
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    jobs = op.create_table(
        "jobs",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("until", MOMENT),
        sa.Column("progress", sa.Text),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("revision", ID),
        sa.Column("bundle", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    connection, old = op.get_bind(), sa.MetaData()
    old.reflect(connection, only=["head", "learning", "dry_runs", "bundle_files"])
    for row in connection.execute(old.tables["learning"].select()).all():
        connection.execute(old.tables["head"].update().values(trainer_seen=row.trainer_seen))
        for job in _refits(row):
            connection.execute(jobs.insert(), job | {"id": secrets.token_hex(8), "kind": "refit"})
    for row in connection.execute(old.tables["dry_runs"].select()).all():
        connection.execute(jobs.insert(), _dry_run(row))
    op.drop_table("learning")
    op.drop_table("dry_runs")
    _split_bundles(connection, *(old.tables[name] for name in ("bundles", "files", "bundle_files")))


def downgrade() -> None:
    """Dry runs are lost, and the next refit reads every outcome as new."""
    op.drop_table("jobs")
    op.create_table(
        "learning",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        *(sa.Column(name, ID, nullable=False) for name in ("outcome", "decision", "failures")),
        *(sa.Column(name, sa.Text) for name in ("holder", "latest")),
        *(sa.Column(name, MOMENT) for name in ("until", "trainer_seen")),
    )
    op.create_table(
        "dry_runs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", MOMENT, nullable=False),
        *(sa.Column(name, ID) for name in ("lineage", "last_outcome", "revision")),
        *(sa.Column(name, sa.Text) for name in ("asked", "model", "shown", "used")),
        *(sa.Column(name, sa.LargeBinary) for name in ("key", "bundle")),
    )


def _refits(row: sa.Row[Any]) -> Iterator[dict[str, Any]]:
    """The last one that finished, and each failure since. One under way is simply due again."""
    latest = json.loads(row.latest or "{}")
    if not latest:
        return
    at = datetime.fromisoformat(latest.pop("at")).astimezone(UTC)
    ended = {"at": at, "request": json.dumps({"outcome": row.outcome, "decision": row.decision})}
    yield ended | {"state": "done", "result": json.dumps(latest)}
    for _ in range(row.failures):
        yield ended | {"state": "failed", "error": json.dumps(latest["detail"])}


def _dry_run(row: sa.Row[Any]) -> dict[str, Any]:
    request, result = json.loads(row.asked), None
    terms = request.pop("policy")
    request |= {"lineage": row.lineage, "key": row.key and row.key.hex()}
    if row.revision is None:
        about = {"terms": terms, "last_outcome": row.last_outcome}
        result = json.dumps(json.loads(row.shown) | json.loads(row.used) | about)
    kind = "retrain" if request["fitting"]["retrain"] else "recalibration"
    kept = {name: getattr(row, name) for name in ("id", "at", "revision", "bundle")}
    return kept | {"kind": kind, "state": "done", "request": json.dumps(request), "result": result}


def _split_bundles(
    connection: sa.Connection, bundles: sa.Table, files: sa.Table, listed: sa.Table
) -> None:
    """A damaged one is left as it is, for `demur deploy` to mend."""
    unlisted = sa.select(bundles.c.id).where(bundles.c.id.not_in(sa.select(listed.c.model)))
    for model in connection.scalars(unlisted).all():
        own = bundles.c.id == model
        content = connection.execute(sa.select(bundles.c.content).where(own)).scalar_one()
        # A learned model that was pruned has its manifest alone, and so lacks a member.
        with suppress(zipfile.BadZipFile, zlib.error, KeyError, EOFError, ValueError):
            with zipfile.ZipFile(io.BytesIO(content)) as whole:
                manifest = whole.read("manifest.json")
                digests = json.loads(manifest)["files"]
                members = {digest: whole.read(name) for name, digest in digests.items()}
            for digest in members.keys() - connection.scalars(sa.select(files.c.digest)):
                packed = zlib.compress(members[digest], 1)
                connection.execute(files.insert(), {"digest": digest, "content": packed})
            rows = [
                {"model": model, "name": name, "digest": each} for name, each in digests.items()
            ]
            connection.execute(listed.insert(), rows)
            with zipfile.ZipFile(buffer := io.BytesIO(), "w") as rest:
                rest.writestr(zipfile.ZipInfo("manifest.json"), manifest)
            connection.execute(bundles.update().where(own).values(content=buffer.getvalue()))
