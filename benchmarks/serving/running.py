"""A running limit against a certified one. On both lines an inspector answers every audit."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import orjson

from benchmarks.servers import Server
from benchmarks.serving.bench import Bench
from benchmarks.serving.load import batches, write_bodies
from benchmarks.serving.side_by_side import race
from demur.tables.reading.reader import read_table

LIMITS = {"constraints": [{"rate": "error", "max": 0.1}], "audit": 0.1, "retest": "allow"}
_PAGE = 1000
_AUDIT_PARTS = "100000"  # The default is one second of large batches.


def against_certified(bench: Bench, seconds: int, rounds: int) -> None:
    table = read_table(bench.table).sample(frac=1, random_state=0)  # The order of `bench.rows`.
    truths = table[bench.model.card["target"]].astype(str)
    # Each row's class goes along as its `ref`, for the inspector to read back.
    items = [{"features": row, "ref": truth} for row, truth in zip(bench.rows, truths, strict=True)]
    lists = [each | {"features": list(each["features"].values())} for each in items]
    singles = write_bodies(bench.scratch / "labelled", items)
    large = write_bodies(bench.scratch / "lots", ({"items": each} for each in batches(lists)))
    with _line(bench, "running") as running, _line(bench, "certified") as certified:
        servers = {"running": running, "certified": certified}
        one, many = (
            {name: (each.process.pid, each.url + path, bodies) for name, each in servers.items()}
            for path, bodies in (("/predict", singles), ("/predict/batch", large))
        )
        race(one, many, seconds, rounds)
        budget = running.client.get("/budget?wait=30").raise_for_status().json()
    [limit] = budget["limits"]
    print(
        f"\nThe account is {limit['state']}: {limit['parts']:,} parts, {limit['audits']:,} audits"
    )
    print(f"answered and {limit['overdue']:,} overdue, in {budget['step']:,} steps")


@contextmanager
def _line(bench: Bench, guarantee: str) -> Iterator[Server]:
    stop = threading.Event()
    with bench.demur(DEMUR_AUDIT_PARTS=_AUDIT_PARTS) as server, ThreadPoolExecutor(1) as thread:
        policy = LIMITS | {"guarantee": guarantee}
        server.client.put("/constraints", json=policy).raise_for_status()
        inspecting = thread.submit(_inspect, server, stop)
        try:
            yield server
        finally:
            stop.set()
        inspecting.result()


def _inspect(server: Server, stop: threading.Event) -> None:
    cursor = 0
    audits: list[int] = []
    while not stop.wait(0 if len(audits) == _PAGE else 0.2):
        wanted = {"after": cursor, "audit": True, "limit": _PAGE}
        answer = server.client.get("/decisions", params=wanted).raise_for_status()
        page = orjson.loads(answer.content)
        cursor, audits = page["next"], page["decisions"]
        if outcomes := [{"id": each["id"], "class": each["ref"]} for each in audits]:
            server.client.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
