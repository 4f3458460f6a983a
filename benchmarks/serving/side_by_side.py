"""demur against MLServer, which serves the networks alone, or against another version of itself."""

import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
import numpy as np

from benchmarks.servers import Server
from benchmarks.serving.bench import Bench, cpu_seconds
from benchmarks.serving.load import (
    BATCH_ROWS,
    CONNECTIONS,
    as_items,
    as_tensor,
    batches,
    run_load,
    write_bodies,
)

BATCH_CONNECTIONS = 4
SETTLE_SECONDS = 0.5  # For the requests that wrk left open, lest they slow the next server.


class Turn(NamedTuple):
    """One server's figures in one run. demur works on two threads, and so on both cores."""

    rate: float
    p50_ms: float
    p99_ms: float
    cpu_us: float


Runner = tuple[int, str, Path]
"""A server's process id, the URL to post to, and the file of bodies."""


def compare(bench: Bench, venv: Path, seconds: int, rounds: int) -> None:
    scratch, rows = bench.scratch, bench.rows
    tensors = write_bodies(scratch / "tensors", (as_tensor([row]) for row in rows))
    its_batches = write_bodies(scratch / "large-tensors", map(as_tensor, batches(rows)))
    with (
        bench.demur() as server,
        bench.peer(venv, adaptive=False) as plain,
        bench.peer(venv, adaptive=True) as adaptive,
    ):
        _check_peer(bench, plain[1])
        singles, large = _runners(bench, server)
        race(
            {"demur": singles, "mlserver": (*plain, tensors), "adaptive": (*adaptive, tensors)},
            {"demur": large, "mlserver": (*plain, its_batches)},
            seconds,
            rounds,
        )


def compare_with_checkout(bench: Bench, checkout: Path, seconds: int, rounds: int) -> None:
    """Against another version of demur, on the same libraries. Each serves its own default fit."""
    with bench.demur() as ours, bench.demur(checkout=checkout) as other:
        singles, large = zip(_runners(bench, ours), _runners(bench, other), strict=True)
        names = ("demur", checkout.name)
        race(
            dict(zip(names, singles, strict=True)),
            dict(zip(names, large, strict=True)),
            seconds,
            rounds,
        )


def _runners(bench: Bench, server: Server) -> tuple[Runner, Runner]:
    """For single rows, and for large batches."""
    large = write_bodies(bench.scratch / "batches", map(as_items, batches(bench.rows)))
    pid, url = server.process.pid, f"{server.url}/predict"
    return (pid, url, bench.singles), (pid, f"{url}/batch", large)


def race(singles: dict[str, Runner], large: dict[str, Runner], seconds: int, rounds: int) -> None:
    """The servers take turns, so that a slow spell of the machine falls on all of them."""
    for title, runners, rows, connections in (
        ("One row", singles, 1, CONNECTIONS),
        (f"{BATCH_ROWS:,} rows", large, BATCH_ROWS, BATCH_CONNECTIONS),
    ):
        for runner in runners.values():
            _turn(runner, rows, connections, 1)
        turns = [
            {name: _turn(runner, rows, connections, seconds) for name, runner in runners.items()}
            for _ in range(rounds)
        ]
        _report(f"{title} a request, {connections} connections", turns)


def _turn(runner: Runner, rows: int, connections: int, seconds: int) -> Turn:
    pid, url, bodies = runner
    before = cpu_seconds(pid)
    load = run_load(url, bodies, seconds, connections)
    time.sleep(SETTLE_SECONDS)
    cpu_us = 1e6 * (cpu_seconds(pid) - before) / (rows * load.requests)
    return Turn(rows * load.rate, load.p50_ms, load.p99_ms, cpu_us)


def _check_peer(bench: Bench, url: str) -> None:
    """The peer must be running the same networks."""
    rows = bench.rows[:100]
    answer = httpx.post(url, json=as_tensor(rows), trust_env=False).raise_for_status().json()
    ours = bench.model.score(np.array([list(row.values()) for row in rows])).posteriors["ensemble"]
    np.testing.assert_allclose(answer["outputs"][0]["data"], ours.ravel(), atol=1e-4)


def _report(title: str, turns: list[dict[str, Turn]]) -> None:
    first = next(iter(turns[0]))
    print(f"\n{title}\n{'':18}   rows/s   p50 ms   p99 ms  CPU µs a row  {first}'s ratio (range)")
    for name in turns[0]:
        middle = Turn(*map(median, zip(*(turn[name] for turn in turns), strict=True)))
        ratios = [turn[first].rate / turn[name].rate for turn in turns]
        print(
            f"{name:18} {middle.rate:8,.0f} {middle.p50_ms:8.1f} {middle.p99_ms:8.1f}"
            f" {middle.cpu_us:13.0f}  {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )
