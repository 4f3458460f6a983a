"""What a decision takes on disk, and what the upgrade of a log of 0.2.0 takes.

    python -m benchmarks.log --decisions 1000000 [--postgresql URL]

Each decision has a ref, 27 features of 17 digits, and 7 classes. URL must name an empty database.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from alembic import command

from demur.deciding.fields import UNCERTAINTIES
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import alembic_config, migrate
from demur.ledger.head import last_decision
from demur.ledger.log.decisions import Entry, Layout, add_decisions, pack_scores
from demur.ledger.times import now
from demur.rules.policy.policy import Policy

CLASSES = ("Bumps", "Dirtiness", "K_Scratch", "Other_Faults", "Pastry", "Stains", "Z_Scratch")
LAYOUT = Layout("0123456789ab", CLASSES, [f"measure_{n:02}" for n in range(27)], UNCERTAINTIES)
AUDIT, ROWS_AT_ONCE = 0.02, 1000
SIZES = {
    "sqlite": """SELECT (page_count - freelist_count) * page_size
                 FROM pragma_page_count, pragma_freelist_count, pragma_page_size""",
    "postgresql": "SELECT pg_total_relation_size('decisions')",
}


def made_up(count: int, first: int = 1) -> list[Entry]:
    """Labels under revision 1."""
    random = np.random.default_rng(first)
    x, uncertainty = random.normal(size=(count, 27)), random.random((count, len(UNCERTAINTIES)))
    probabilities = random.dirichlet(np.ones(len(CLASSES)), count)
    scores = pack_scores(
        uncertainty.T, probabilities, np.hstack([np.zeros((count, 4)), probabilities])
    )
    entries = []
    for row, audit in enumerate((random.random(count) < AUDIT).tolist()):
        label = CLASSES[probabilities[row].argmax()]
        document = {
            "ref": f"part-{first + row:07}",
            "context": None,
            "revision": 1,
            "step": 0,
            "model": LAYOUT.model,
            "decision": "label",
            "label": label,
            "classes": [label],
            "rejected": False,
            "reason": None,
            "hold": audit,
            "probabilities": dict(zip(CLASSES, probabilities[row].tolist(), strict=True)),
            "uncertainty": dict(zip(UNCERTAINTIES, uncertainty[row].tolist(), strict=True)),
            "audit": audit,
            "audit_probability": AUDIT,
            "warnings": [],
        }
        entries.append(Entry(document, LAYOUT.pack_features(x[row].tolist()), scores[row]))
    return entries


def write_old_log(database: Database, decisions: int) -> None:
    """Into an empty database, as demur 0.2.0 would."""
    with database.write() as connection:
        command.upgrade(alembic_config(connection), "0013")
        tables = sa.MetaData()
        tables.reflect(connection)
        old, made = tables.tables, {"at": now()}
        connection.execute(old["bundles"].insert(), made | {"id": LAYOUT.model, "content": b""})
        policy = Policy(constraints=[], audit=AUDIT).model_dump_json()
        first = {"revision": 1, "cause": "start", "model": LAYOUT.model, "policy": policy}
        connection.execute(old["revisions"].insert(), made | first | {"rule": "{}", "result": "{}"})
        connection.execute(old["head"].update().values(revision=1, last_decision=decisions))
    for start, entries in _batches(range(1, decisions + 1)):
        with database.write() as connection:
            rows = [_old_row(number, entry) for number, entry in enumerate(entries, start)]
            connection.execute(old["decisions"].insert(), rows)


def _old_row(number: int, entry: Entry) -> dict[str, Any]:
    shown = {name: value for name, value in entry.document.items() if name != "audit_probability"}
    return {name: shown[name] for name in ("revision", "decision", "audit", "ref")} | {
        "id": number,
        "at": now(),
        "answer": orjson.dumps(shown),
        "features": orjson.dumps(LAYOUT.unpack_features(entry.features)),
        "scores": entry.scores[8 * len(UNCERTAINTIES) :],
    }


def _batches(ids: range) -> Iterator[tuple[int, list[Entry]]]:
    for start in ids[::ROWS_AT_ONCE]:
        yield start, made_up(min(ROWS_AT_ONCE, ids.stop - start), start)


def used_bytes(database: Database) -> int:
    """Of the decisions and their indexes, and on SQLite of the other, nearly empty tables."""
    with database.read() as connection:
        return int(connection.exec_driver_sql(SIZES[connection.dialect.name]).scalar_one())


def bytes_a_decision(database: Database, decisions: int) -> float:
    """Logs so many, under revision 1."""
    with database.read() as connection:
        first = last_decision(connection) + 1
    before = used_bytes(database)
    for _, entries in _batches(range(first, first + decisions)):
        with database.write() as connection:
            assert add_decisions(connection, 1, 0, LAYOUT, entries)
    return (used_bytes(database) - before) / decisions


def _upgrade(url: str) -> tuple[float, float]:
    """The seconds that it takes, and the process's peak memory in MiB."""
    start = time.monotonic()
    with closing(Database(url)) as database:
        migrate(database)
    return time.monotonic() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--postgresql", metavar="URL", help="by default, a new SQLite file")
    arguments = parser.parse_args()
    count = arguments.decisions
    with TemporaryDirectory(prefix="demur-benchmark-") as scratch:
        url = arguments.postgresql or f"sqlite:///{scratch}/demur.db"
        with closing(Database(url)) as database:
            write_old_log(database, count)
            print(f"0.2.0: {used_bytes(database) / count:,.0f} bytes a decision")
        with ProcessPoolExecutor(1, get_context("spawn")) as child:
            seconds, peak = child.submit(_upgrade, url).result()
        print(f"Upgrade of {count:,} decisions: {seconds:.1f} s, at most {peak:.0f} MiB")
        with closing(Database(url)) as database:
            print(f"Upgraded: {used_bytes(database) / count:,.0f} bytes a decision")
            print(f"Each new decision: {bytes_a_decision(database, min(count, 50_000)):,.0f} bytes")


if __name__ == "__main__":
    main()
