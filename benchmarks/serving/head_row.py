"""The ceiling that the head row sets on PostgreSQL, and what one replica uses of it.

The writers call the ledger as a replica does, with decisions already made, and do nothing else.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import sqlalchemy as sa

from benchmarks.serving.bench import Bench
from benchmarks.serving.load import run_load
from demur.ledger.database import Database
from demur.ledger.decisions import Entry, log_decisions
from demur.ledger.schema import decisions
from tests.faults.postgres import private_cluster

WRITERS = (1, 4)
COMMIT_ROWS = (1, 32, 256)


def ceiling(bench: Bench, seconds: int) -> None:
    with private_cluster() as cluster:
        with bench.demur(cluster.url) as server:
            run_load(f"{server.url}/predict", bench.singles, 1)
            load = run_load(f"{server.url}/predict", bench.singles, seconds)
        with closing(Database(cluster.url)) as database, database.read() as connection:
            counts = sa.select(sa.func.count(), sa.func.count(decisions.c.at.distinct()))
            rows, commits = connection.execute(counts).one()
            sample = sa.select(*decisions.c[Entry._fields]).limit(max(COMMIT_ROWS))
            entries = [Entry(*row) for row in connection.execute(sample)]
        print(f"\nOne worker on PostgreSQL: {load.rate:,.0f} requests/s", end=", ")
        print(f"p99 {load.p99_ms:.1f} ms, {rows / commits:.0f} rows a commit")

        print("writers  rows a commit  commits/s     rows/s")
        with ProcessPoolExecutor(max(WRITERS), get_context("spawn")) as pool:
            list(pool.map(time.sleep, [1] * max(WRITERS)))  # So that none starts late.
            for writers in WRITERS:
                for size in COMMIT_ROWS:
                    task = (_write, cluster.url, entries[:size], time.time() + 0.5, seconds)
                    running = [pool.submit(*task) for _ in range(writers)]
                    rate = sum(writer.result() for writer in running) / seconds
                    print(f"{writers:7} {size:14} {rate:10,.0f} {rate * size:10,.0f}")


def _write(url: str, entries: list[Entry], start: float, seconds: int) -> int:
    """Commit again and again from `start`, and count the commits that ended in time."""
    with closing(Database(url)) as database:
        log_decisions(database, 1, entries)
        assert time.time() < start, "A writer was not ready in time."
        time.sleep(max(0, start - time.time()))
        commits = 0
        while log_decisions(database, 1, entries) and time.time() < start + seconds:
            commits += 1
    return commits
