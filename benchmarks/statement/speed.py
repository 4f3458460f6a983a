"""The time and memory of a statement on a month's log, beside a scan that parses each decision.

    python -m benchmarks.statement.speed MODEL TABLE [--db URL]

TABLE has the model's features and `label`. Its rows are decided once, and logged over and over with
new audit draws. The line takes a step every 100 parts, and learns a model every 1,000. The database
must be a new one.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import sqlalchemy as sa

from benchmarks.datasets import TARGET
from demur.deciding.batch import Batch
from demur.deciding.decisions import decide_batch
from demur.ledger.control.revisions import Change, add_revision, read_active
from demur.ledger.control.steps import add_step, read_step
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.log.decisions import Entry, add_decisions
from demur.ledger.log.outcomes import Finding, add_outcomes
from demur.ledger.log.search import Filter
from demur.ledger.schema import decisions, outcomes
from demur.ledger.times import now
from demur.reports.statement import render_statement
from demur.service.active import Active
from demur.service.startup import prepare
from demur.service.statement.document import write_statement
from demur.settings import Settings

AUDIT, STEP_PARTS, MODEL_PARTS = 0.1, 100, 1_000
POLICY = {
    "constraints": [{"rate": "error", "max": 0.04}, {"rate": "review", "max": 0.5}],
    "guarantee": "running",
    "audit": AUDIT,
}


def decide(database: Database, table: pd.DataFrame) -> list[Entry]:
    snapshot, rows = Active(database).snapshot, table.drop(columns=TARGET).to_dict("records")
    made = decide_batch(snapshot.model, snapshot.rule, Batch.encode(snapshot.model.schema, rows))
    documents = snapshot.stamp(made, np.zeros(len(rows), bool)).documents()
    return [
        Entry(each["decision"], False, None, orjson.dumps(each), orjson.dumps(row))
        for each, row in zip(documents, rows, strict=True)
    ]


def log_one_model(
    connection: sa.Connection, entries: list[Entry], truths: list[str], seed: int
) -> None:
    """MODEL_PARTS decisions with their steps and outcomes, and then a learned revision."""
    random, findings = np.random.default_rng(seed), []
    for _ in range(MODEL_PARTS // STEP_PARTS):
        head, rows = lock_head(connection), random.integers(len(entries), size=STEP_PARTS)
        drawn = list(zip(rows.tolist(), (random.random(STEP_PARTS) < AUDIT).tolist(), strict=True))
        some = [entries[row]._replace(audit=audit) for row, audit in drawn]
        add_decisions(connection, head.revision, some, head.step)
        findings += [
            Finding(number, None, truths[row], None)
            for number, (row, audit) in enumerate(drawn, head.last_decision + 1)
            if audit
        ]
        add_step(connection, lock_head(connection), read_step(connection, head.step))
    add_outcomes(connection, findings, None)
    active = read_active(connection)
    learned = Change(None, "learn", active.model, active.policy)
    add_revision(connection, lock_head(connection), learned, active.rule, active.result)


def statement(database: Database, until: datetime) -> tuple[int, int]:
    """The decisions and the wrong answers found, once the page is written."""
    document = write_statement(database, Filter(until=until))
    render_statement(document)
    return document["decisions"], round(document["limits"][0]["faults"]["found"])


def scan(database: Database, until: datetime) -> tuple[int, int]:
    """The same two counts, the plain way."""
    joined = decisions.outerjoin(outcomes, outcomes.c.decision == decisions.c.id)
    query = sa.select(decisions.c.answer, outcomes.c.truth).select_from(joined)
    query = query.where(decisions.c.at < until).execution_options(yield_per=10_000)
    count = wrong = 0
    with database.read() as connection:
        for answer, truth in connection.execute(query):
            classes, count = orjson.loads(answer)["classes"], count + 1
            wrong += bool(truth and classes and truth not in classes)
    return count, wrong


def measure(
    read: Callable[[Database, datetime], tuple[int, int]], url: str, until: datetime
) -> tuple[tuple[int, int], str]:
    """In a process of its own. Its memory is the peak that Linux reports."""
    with closing(Database(url, 600)) as database:
        wall, cpu = time.perf_counter(), time.process_time()
        counts = read(database, until)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return counts, f"{wall:.1f} | {cpu:.1f} | {peak:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("--db")
    parser.add_argument("--decisions", type=int, default=1_000_000)
    given = parser.parse_args()
    table, models = pd.read_csv(given.table).head(5_000), given.decisions // MODEL_PARTS
    with tempfile.TemporaryDirectory() as folder:
        url, policy = given.db or f"sqlite:///{folder}/log.db", Path(folder, "policy.json")
        policy.write_bytes(orjson.dumps(POLICY))
        start = prepare(Settings.load(db=url, model=given.model, constraints=policy))
        if start.revision.revision != 1 or start.notices:
            raise SystemExit(f"{start.database} is not a new database.")
        ends = []
        with closing(Database(url)) as database:
            entries, truths = decide(database, table), list(map(str, table[TARGET]))
            for done in range(1, models + 1):
                with database.write() as connection:
                    log_one_model(connection, entries, truths, done)
                if done in (models // 10, models):
                    ends.append(now())
                    time.sleep(0.01)
        print("| decisions | by | seconds | of CPU | peak MB |\n|---|---|---|---|---|")
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            for until in ends:
                results = {
                    read.__name__: pool.submit(measure, read, url, until).result()
                    for read in (statement, scan)
                }
                assert results["statement"][0] == results["scan"][0], results
                for name, ((count, _), figures) in results.items():
                    print(f"| {count:,} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
