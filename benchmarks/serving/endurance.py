"""The time to start, memory over a long load, and speed as the log grows."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median

import httpx
import orjson

from benchmarks.servers import Server
from benchmarks.serving.bench import Bench, resident_mib
from benchmarks.serving.changes import put_every
from benchmarks.serving.load import Row, batches, run_load

SOAK_STEPS = 10
SOAK_PUT_SECONDS = 5
LOG_SIZES = (100_000, 1_000_000)
PROBES = 300


def start(bench: Bench, rounds: int) -> None:
    """From the command to the first green /readyz. Memory is read once the solver is in use."""

    def timed(database: str) -> tuple[float, float]:
        began = time.monotonic()
        with bench.demur(database) as server:
            ready = time.monotonic() - began
            put_every(server, 0.5, 2)
            return ready, resident_mib(server)

    runs = []
    for _ in range(rounds):
        with bench.database() as database:
            runs.append({"empty database": timed(database), "restart": timed(database)})
    print("\nReady")
    for name in runs[0]:
        seconds, memory = zip(*(run[name] for run in runs), strict=True)
        print(f"{name:15} {median(seconds):.2f} s (at most {max(seconds):.2f})", end="")
        print(f"  {max(memory):.0f} MiB")


def soak(bench: Bench, seconds: int) -> None:
    """Full load, with a poller that reads every decision and a PUT now and then."""
    step = seconds // SOAK_STEPS
    with bench.demur() as server, ThreadPoolExecutor(2) as others:
        end = time.monotonic() + seconds
        polled = others.submit(_follow, server.url, end)
        puts = others.submit(put_every, server, SOAK_PUT_SECONDS, seconds)
        print(f"\nSoak\nseconds  requests/s  p99 ms  MiB\n{0:7} {resident_mib(server):24.0f}")
        for number in range(1, SOAK_STEPS + 1):
            load = run_load(f"{server.url}/predict", bench.singles, step)
            figures = f"{load.rate:11,.0f} {load.p99_ms:7.1f} {resident_mib(server):4.0f}"
            print(f"{number * step:7} {figures}", flush=True)
        print(f"{_last_id(server):,} logged, {polled.result():,} polled, {len(puts.result())} PUTs")


def growth(bench: Bench, seconds: int, rounds: int) -> None:
    """Two servers, with a short log and a long one, take turns. Every row has a random ref."""
    with bench.database() as one, bench.database() as other:
        with bench.demur(one) as short, bench.demur(other) as long:
            servers, random = (short, long), Random(0)
            for server, size in zip(servers, LOG_SIZES, strict=True):
                _fill(server, bench.rows, size, random)
            times = {
                name: _take_turns(probe, servers)
                for name, probe in _probes(bench.rows, random).items()
            }
            # Last, since it makes the short log longer.
            loads = [
                [run_load(f"{server.url}/predict", bench.singles, seconds) for server in servers]
                for _ in range(rounds)
            ]
            times["predict, 64 connections"] = [
                median(turn[side].p50_ms for turn in loads) for side in (0, 1)
            ]
            logged = _last_id(long)
        size = Path(other.removeprefix("sqlite:///")).stat().st_size
    print(f"\n{'Median ms':26} {LOG_SIZES[0]:10,} {LOG_SIZES[1]:10,}  ratio")
    for name, (few, many) in times.items():
        print(f"{name:26} {few:10.2f} {many:10.2f}  {many / few:.2f}")
    print(f"{size / logged:,.0f} bytes of database a decision")


Probe = Callable[[httpx.Client, int], httpx.Response]


def _probes(rows: list[Row], random: Random) -> dict[str, Probe]:
    """Requests to a server whose log has `size` decisions."""

    def page(client: httpx.Client, after: int) -> httpx.Response:
        return client.get("/decisions", params={"after": after, "limit": 100})

    return {
        "predict": lambda client, _: client.post(
            "/predict", json={"features": random.choice(rows), "ref": _ref(random)}
        ),
        "poll the latest 100": lambda client, size: page(client, size - 100),
        "poll 100 anywhere": lambda client, size: page(client, random.randrange(size - 100)),
        "find a ref": lambda client, _: client.get("/decisions", params={"ref": _ref(random)}),
    }


def _take_turns(probe: Probe, servers: tuple[Server, Server]) -> list[float]:
    times: list[list[float]] = [[], []]
    for _ in range(PROBES):
        for server, size, taken in zip(servers, LOG_SIZES, times, strict=True):
            began = time.perf_counter()
            probe(server.client, size).raise_for_status()
            taken.append(1000 * (time.perf_counter() - began))
    return [median(taken) for taken in times]


def _fill(server: Server, rows: list[Row], size: int, random: Random) -> None:
    for batch in cycle(batches(rows)):
        if _last_id(server) >= size:
            return
        items = [{"features": list(row.values()), "ref": _ref(random)} for row in batch]
        headers = {"Content-Type": "application/json"}
        body = orjson.dumps({"items": items})
        server.client.post("/predict/batch", content=body, headers=headers).raise_for_status()


def _ref(random: Random) -> str:
    return random.randbytes(8).hex()


def _last_id(server: Server) -> int:
    return server.client.get("/decisions", params={"after": "latest"}).json()["next"]


def _follow(url: str, end: float) -> int:
    """Read the log ten times a second or more, and give the last id."""
    cursor = 0
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        while time.monotonic() < end:
            answer = client.get("/decisions", params={"after": cursor, "limit": 1000, "wait": 1})
            page = orjson.loads(answer.raise_for_status().content)
            cursor = page["next"]
            if len(page["decisions"]) < 1000:
                time.sleep(0.1)
    return cursor
