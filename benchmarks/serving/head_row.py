"""The ceiling that the head row sets on PostgreSQL, and what one replica uses of it.

The writers call the ledger as a replica does, with decisions already made, and do nothing else.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import product
from multiprocessing import get_context
from threading import Barrier

import sqlalchemy as sa

from benchmarks.log import LAYOUT, made_up
from benchmarks.postgres import private_cluster
from benchmarks.serving.bench import Bench
from benchmarks.serving.load import run_load
from demur.ledger.engine.database import Database
from demur.ledger.log.decisions import Entry, add_decisions
from demur.ledger.schema import decisions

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
        print(f"\nOne worker on PostgreSQL: {load.rate:,.0f} requests/s", end=", ")
        print(f"p99 {load.p99_ms:.1f} ms, {rows / commits:.0f} rows a commit")

        print("writers  rows a commit  commits/s     rows/s")
        spawn = get_context("spawn")
        with spawn.Manager() as manager, ProcessPoolExecutor(max(WRITERS), spawn) as pool:
            for writers, size in product(WRITERS, COMMIT_ROWS):
                task = (_write, cluster.url, made_up(size), manager.Barrier(writers), seconds)
                running = [pool.submit(*task) for _ in range(writers)]
                rate = sum(writer.result() for writer in running) / seconds
                print(f"{writers:7} {size:14} {rate:10,.0f} {rate * size:10,.0f}")


def _write(url: str, entries: list[Entry], start: Barrier, seconds: int) -> int:
    """Commit again and again, and count the commits that ended in time."""
    with closing(Database(url)) as database:

        def commit() -> bool:
            with database.write() as connection:
                return add_decisions(connection, 1, 0, LAYOUT, entries) is not None

        commit()
        start.wait(60)
        commits, end = 0, time.monotonic() + seconds
        while commit() and time.monotonic() < end:
            commits += 1
    return commits
