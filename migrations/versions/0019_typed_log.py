"""Store decisions in typed columns, where they were JSON.

The log is copied in the transaction of the upgrade, so a kill at any moment leaves it as it was.
A column of the head gets a new name, since every write of an earlier release begins by reading it:
a replica that still runs one can then change nothing.
"""

import json
import logging
import math
import shutil
import struct
import time
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op
from msgspec.json import decode as parse
from msgspec.msgpack import encode as pack

revision = "0019"
down_revision = "0018"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
HAS_REF = sa.text("ref IS NOT NULL")
GROUPS = ["decision", "hold", "audit", "answered", "id"]
ROWS_AT_ONCE, SAMPLE_ROWS, SECONDS_BETWEEN_REPORTS = 250, 250, 5
ROW_BYTES, CONTEXT_BYTES = 150, 150  # Of a row's plain columns and its indexes; of a context's.

logger = logging.getLogger("demur")


def upgrade() -> None:
    bind = op.get_bind()
    # First, so that PostgreSQL locks the head before the log, as the running replicas do.
    op.execute("ALTER TABLE head RENAME COLUMN last_pruned TO pruned_through")
    op.add_column("head", sa.Column("layout", ID, nullable=False, server_default="0"))
    old = sa.Table("decisions", sa.MetaData(), autoload_with=bind)
    total = bind.execute(sa.select(sa.func.count()).select_from(old)).scalar_one()
    _require_space(bind, old, total)
    if bind.dialect.name == "sqlite":  # Or all that is dropped would be written again, as zeros.
        usual = bind.exec_driver_sql("PRAGMA secure_delete").scalar()
        bind.exec_driver_sql("PRAGMA secure_delete = FAST")
        _rebuild(bind, old, total)
        bind.exec_driver_sql(f"PRAGMA secure_delete = {usual}")
    else:
        _rebuild(bind, old, total)
    _date_last_prune(bind)


def downgrade() -> None:
    if op.get_bind().scalar(sa.text("SELECT count(*) FROM decisions")):
        raise RuntimeError("A log cannot be turned back into JSON. Restore the backup.")
    op.drop_table("layouts")
    op.drop_table("decisions")
    _create_decisions(
        ["decision", "audit", "answered", "id"],
        sa.Column("at", MOMENT, nullable=False),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("answer", "features")),
        sa.Column("scores", sa.LargeBinary),
    )
    _index_contexts(["decision", "audit", "answered", "id"])
    op.drop_column("contexts", "hold")
    op.drop_column("head", "layout")
    op.execute("ALTER TABLE head RENAME COLUMN pruned_through TO last_pruned")


class Converter:
    """Turns rows of JSON into typed rows, and gathers the layouts that they need."""

    def __init__(self, bind: sa.Connection) -> None:
        self._bind = bind
        self._by_model: dict[str, dict[str, Any]] = {}
        self.layouts: list[dict[str, Any]] = []
        self._chance = lru_cache(maxsize=1)(self._read_chance)

    def convert(self, row: sa.Row[*tuple[Any, ...]]) -> dict[str, Any]:
        shown, features = parse(row.answer), parse(row.features)
        layout, step = self._layout(shown, features), shown.get("step", 0)
        values = [features.pop(name) for name in layout["features"]]
        ref, is_retest = shown["ref"] and shown["ref"].strip(), row.decision.endswith("retest")
        notes = (
            shown["ref"] if shown["ref"] != ref else None,
            shown.get("context"),
            shown["warnings"],
        )
        chance = 0.0 if is_retest else self._chance(row.revision, step)
        return {
            "id": row.id,
            "at": _milliseconds(row.at),
            "revision": row.revision,
            "step": step,
            "layout": layout["id"],
            "audit_probability": shown.get("audit_probability", chance),
            "retest_of": shown.get("retest_of", 0),
            "hold": shown["hold"],
            "audit": row.audit,
            "answered": row.answered,
            "retest": is_retest,
            "reworked": "reworked" in shown,
            "decision": shown["decision"],
            "reason": shown["reason"],
            "ref": ref,
            "classes": pack(shown["classes"]),
            "notes": pack(notes),
            "scores": _pack_scores(shown, row.scores),
            "features": pack([*values, features] if features else values),
        }

    def _layout(self, shown: dict[str, Any], features: dict[str, Any]) -> dict[str, Any]:
        """Its features are those that all the model's decisions so far have had."""
        layout = self._by_model.get(shown["model"])
        names = [name for name in (layout["features"] if layout else features) if name in features]
        if layout is None or names != layout["features"]:
            layout = self._by_model[shown["model"]] = {
                "id": len(self.layouts) + 1,
                "model": shown["model"],
                "classes": list(shown["probabilities"]),
                "features": names,
                "uncertainties": list(shown["uncertainty"]),
            }
            self.layouts.append(layout)
        return layout

    def _read_chance(self, revision: int, step: int) -> float:
        """The policy's share of audits, unless an alarm had every part held."""
        state = self._bind.scalar(sa.text(f"SELECT state FROM steps WHERE id = {step}"))
        if state and any(each["holds"] for each in parse(state).get("broken", ())):
            return 1.0
        query = sa.text(f"SELECT policy FROM revisions WHERE revision = {revision}")
        return float(parse(self._bind.execute(query).scalar_one())["audit"])


def _pack_scores(shown: dict[str, Any], inputs: bytes | None) -> bytes:
    """The rule's inputs are four scores and its posterior. demur 0.1 did not log them."""
    inputs = inputs or _floats([None] * (4 + len(shown["probabilities"])))
    probabilities, posterior = _floats(shown["probabilities"].values()), inputs[32:]
    packed = _floats(shown["uncertainty"].values()) + inputs[:32] + probabilities
    return packed if posterior == probabilities else packed + posterior


def _floats(values: Collection[float | None]) -> bytes:
    return struct.pack(f"<{len(values)}d", *(math.nan if each is None else each for each in values))


def _require_space(bind: sa.Connection, old: sa.Table, total: int) -> None:
    """The new rows are written twice: to the write-ahead log, and then to the database."""
    query = old.select().where(old.c.id % (total // SAMPLE_ROWS + 1) == 0)
    converter, sizes = Converter(bind), []
    for row in bind.execute(query.limit(2 * SAMPLE_ROWS)).all():
        cells = converter.convert(row).values()
        sizes.append(ROW_BYTES + sum(len(each) for each in cells if isinstance(each, bytes | str)))
    indexed = bind.execute(sa.text("SELECT count(*) FROM contexts")).scalar_one()
    needed = 2.2 * (total * sum(sizes) / max(len(sizes), 1) + indexed * CONTEXT_BYTES)
    need = f"Upgrading the log's {total:,} decisions needs {needed / 2**20:,.0f} MiB of free disk"
    if (folder := _data_folder(bind)) and (free := shutil.disk_usage(folder).free) < needed:
        raise OSError(f"{need}, and {folder} has {free / 2**20:,.0f} MiB. Make room there")
    if total > 10_000:
        logger.warning(f"{need}. If it is stopped, or the disk fills up, nothing is changed.")


def _data_folder(bind: sa.Connection) -> Path | None:
    """PostgreSQL does not tell how much its disk has, but its folder may be in sight from here."""
    if bind.dialect.name == "sqlite":
        return Path(str(bind.engine.url.database)).resolve().parent
    query = """
        SELECT setting, pg_relation_filepath('decisions'), system_identifier
        FROM pg_settings, pg_control_system() WHERE name = 'data_directory'
    """  # A user without the right to know it gets no row.
    for data, table, identifier in bind.exec_driver_sql(query).all():
        with suppress(OSError):  # The same path on this machine may belong to another server.
            if (
                Path(data, "global/pg_control")
                .read_bytes()
                .startswith(struct.pack("q", identifier))
            ):
                return Path(data, table).resolve().parent
    return None


def _rebuild(bind: sa.Connection, old: sa.Table, total: int) -> None:
    for index in old.indexes:
        index.drop(bind)
    if bind.dialect.name == "postgresql":
        op.execute("ALTER INDEX pk_decisions RENAME TO pk_json_decisions")
    op.rename_table("decisions", "json_decisions")
    old, new = old.to_metadata(sa.MetaData(), name="json_decisions"), _create_typed_decisions()
    converter, done, last, reported = Converter(bind), 0, 0, time.monotonic()
    following = old.select().order_by(old.c.id).limit(ROWS_AT_ONCE)
    while rows := bind.execute(following.where(old.c.id > last)).all():
        bind.execute(new.insert(), list(map(converter.convert, rows)))
        done, last = done + len(rows), rows[-1].id
        if time.monotonic() - reported > SECONDS_BETWEEN_REPORTS:
            logger.warning(f"Upgrading the log: {done:,} of {total:,} decisions.")
            reported = time.monotonic()
    op.drop_table("json_decisions")
    _create_layouts(converter.layouts)
    _add_hold_to_contexts()


def _create_typed_decisions() -> sa.Table:
    """The widest columns come first, so that PostgreSQL pads none."""
    packed = "classes", "notes", "scores", "features"
    return _create_decisions(
        GROUPS,
        sa.Column("at", sa.BigInteger, nullable=False),
        *(sa.Column(name, ID, nullable=False) for name in ("step", "layout", "retest_of")),
        sa.Column("audit_probability", sa.Double, nullable=False),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("hold", "retest", "reworked")),
        sa.Column("reason", sa.Text),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in packed),
    )


def _create_decisions(groups: list[str], *columns: sa.Column[Any]) -> sa.Table:
    """With its indexes, which then grow row by row, and need no sorting in a temporary file."""
    table = op.create_table(
        "decisions",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("revision", ID, nullable=False),
        *columns,
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("audit", sa.Boolean, nullable=False),
        sa.Column("answered", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("ref", sa.Text),
    )
    op.create_index("ix_decisions_decision", "decisions", groups)
    partial: dict[str, Any] = {"sqlite_where": HAS_REF, "postgresql_where": HAS_REF}
    op.create_index("ix_decisions_ref", "decisions", ["ref", "id"], **partial)
    return table


def _create_layouts(layouts: list[dict[str, Any]]) -> None:
    lists = "classes", "features", "uncertainties"
    table = op.create_table(
        "layouts",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("model", *lists)),
    )
    rows = [each | {name: json.dumps(each[name]) for name in lists} for each in layouts]
    op.bulk_insert(table, rows)


def _add_hold_to_contexts() -> None:
    """Their `decision` was also such as "label held" and "reject retest"."""
    op.add_column(
        "contexts", sa.Column("hold", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.execute("""
        UPDATE contexts SET hold = true, decision = trim(substr(decision, 1, 6))
        WHERE audit OR decision <> 'label'
    """)
    _index_contexts(GROUPS)


def _index_contexts(groups: list[str]) -> None:
    op.drop_index("ix_contexts_name", "contexts")
    op.create_index("ix_contexts_name", "contexts", ["name", "value", *groups])


def _date_last_prune(bind: sa.Connection) -> None:
    """demur 0.1 did not keep the time of the last that it pruned. The next one's is no earlier."""
    head = sa.table("head", sa.column("pruned_at", MOMENT), sa.column("pruned_through"))
    following = "SELECT coalesce((SELECT at FROM decisions ORDER BY id LIMIT 1), last_at) FROM head"
    at = datetime.fromtimestamp(bind.execute(sa.text(following)).scalar_one() / 1000, UTC)
    is_undated = head.c.pruned_at.is_(None) & (head.c.pruned_through > 0)
    bind.execute(head.update().where(is_undated).values(pruned_at=at))


def _milliseconds(at: datetime) -> int:
    """SQLite keeps no offset."""
    return round((at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp() * 1000)
