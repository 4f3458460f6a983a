"""demur, with every score and a durable log, against MLServer with the networks alone."""

from collections.abc import Callable
from pathlib import Path
from statistics import median

import httpx
import numpy as np

from benchmarks.serving.bench import Bench
from benchmarks.serving.load import (
    BATCH_ROWS,
    CONNECTIONS,
    Load,
    as_items,
    as_tensor,
    batches,
    run_load,
    write_bodies,
)

BATCH_CONNECTIONS = 4


def compare(bench: Bench, venv: Path, seconds: int, rounds: int) -> None:
    """The servers take turns, so that a slow spell of the machine falls on all of them."""
    scratch, rows = bench.scratch, bench.rows
    tensors = write_bodies(scratch / "tensors", (as_tensor([row]) for row in rows))
    our_batches = write_bodies(scratch / "batches", map(as_items, batches(rows)))
    its_batches = write_bodies(scratch / "large-tensors", map(as_tensor, batches(rows)))
    with (
        bench.demur() as server,
        bench.peer(venv, adaptive=False) as plain,
        bench.peer(venv, adaptive=True) as adaptive,
    ):
        _check_peer(bench, plain)

        def race(title: str, rows: int, connections: int, **runners: tuple[str, Path]) -> None:
            def run(name: str, seconds: int) -> Load:
                return run_load(*runners[name], seconds, connections)

            for name in runners:
                run(name, 1)
            turns = [{name: run(name, seconds) for name in runners} for _ in range(rounds)]
            _report(f"{title}, {connections} connections", rows, turns)

        race(
            "One row a request",
            1,
            CONNECTIONS,
            demur=(f"{server.url}/predict", bench.singles),
            mlserver=(plain, tensors),
            mlserver_adaptive=(adaptive, tensors),
        )
        race(
            f"{BATCH_ROWS:,} rows a request",
            BATCH_ROWS,
            BATCH_CONNECTIONS,
            demur=(f"{server.url}/predict/batch", our_batches),
            mlserver=(plain, its_batches),
        )


def _check_peer(bench: Bench, url: str) -> None:
    """The peer must be running the same networks."""
    rows = bench.rows[:100]
    answer = httpx.post(url, json=as_tensor(rows), trust_env=False).raise_for_status().json()
    ours = bench.model.score(np.array([list(row.values()) for row in rows])).posteriors["ensemble"]
    np.testing.assert_allclose(answer["outputs"][0]["data"], ours.ravel(), atol=1e-4)


def _report(title: str, rows: int, turns: list[dict[str, Load]]) -> None:
    def middle(name: str, figure: Callable[[Load], float]) -> float:
        return median(figure(turn[name]) for turn in turns)

    print(f"\n{title}\n{'':18} {'rows/s':>8} {'p50 ms':>8} {'p99 ms':>8}  demur's ratio (range)")
    for name in turns[0]:
        ratios = [turn["demur"].rate / turn[name].rate for turn in turns]
        print(
            f"{name:18} {rows * middle(name, lambda load: load.rate):8,.0f}"
            f" {middle(name, lambda load: load.p50_ms):8.1f}"
            f" {middle(name, lambda load: load.p99_ms):8.1f}"
            f"  {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )
