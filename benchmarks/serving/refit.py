"""A change of limits over HTTP, commit included, against fitting the model again.

The limits are for dry_bean.
"""

import time
from statistics import median
from typing import Any

from benchmarks.datasets import TARGET
from benchmarks.serving.bench import Bench
from demur.tables.reading.reader import read_table

PUTS = 21


def three_limits(error: float) -> dict[str, Any]:
    return {
        "constraints": [
            {"rate": "error", "max": error},
            {"rate": "error", "class": "SIRA", "max": 0.05},
            {"rate": "review", "max": 0.25},
        ]
    }


def against_refitting(bench: Bench) -> None:
    """Every PUT is certified, and none has the limits of another. The first comes at once."""
    from demur.training.fitting import FitOptions, fit_model  # No other part needs torch.

    times = []
    with bench.demur() as server:
        for number in range(PUTS):
            sent = time.perf_counter()
            answer = server.client.put("/constraints", json=three_limits(0.03 + number / 4000))
            times.append(time.perf_counter() - sent)
            answer.raise_for_status()
            time.sleep(0.1)

    table = read_table(bench.table)
    began = time.perf_counter()
    fit_model(table, TARGET, FitOptions(deduplicate=True))
    refit, put = time.perf_counter() - began, median(times)
    print(f"\nA certified PUT with three limits: {1000 * put:.0f} ms", end=" ")
    print(f"(the first {1000 * times[0]:.0f}, the slowest {1000 * max(times):.0f})")
    print(f"Refitting: {refit:.1f} s, or {refit / put:.0f} times as long")
