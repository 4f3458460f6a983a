"""What a change of policy every second does to the latency of predictions."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from statistics import median

from benchmarks.servers import Server
from benchmarks.serving.bench import Bench, policy
from benchmarks.serving.load import CONNECTIONS, run_load


def put_every(server: Server, period: float, seconds: float) -> list[float]:
    """The time that each PUT took. No two have the same limit, so each is solved anew."""
    start, times = time.monotonic(), []
    for number in count():
        due = start + number * period
        if max(due, time.monotonic()) >= start + seconds:
            break
        time.sleep(max(0, due - time.monotonic()))
        sent = time.monotonic()
        limit = 0.08 + 0.04 * (sent * 1000 % 1)
        server.client.put("/constraints", json=policy(limit)).raise_for_status()
        times.append(time.monotonic() - sent)
    return times


def under_puts(bench: Bench, seconds: int, rounds: int) -> None:
    with bench.demur() as server, ThreadPoolExecutor(1) as operator:
        url = f"{server.url}/predict"
        run_load(url, bench.singles, 2)
        idle = median(put_every(server, 0.2, 2))
        print(f"\nA PUT every second; one takes {1000 * idle:.0f} ms on an idle server")
        print("connections  quiet p99  with PUTs  ratio (range)        requests/s     PUTs  PUT ms")
        for connections in (CONNECTIONS, 1):
            quiet, busy, puts = [], [], []
            for _ in range(rounds):
                quiet.append(run_load(url, bench.singles, seconds, connections))
                putting = operator.submit(put_every, server, 1, seconds)
                busy.append(run_load(url, bench.singles, seconds, connections))
                puts += putting.result()
            ratios = [b.p99_ms / q.p99_ms for q, b in zip(quiet, busy, strict=True)]
            p99s = [median(load.p99_ms for load in loads) for loads in (quiet, busy)]
            rates = [median(load.rate for load in loads) for loads in (quiet, busy)]
            print(
                f"{connections:11} {p99s[0]:10.1f} {p99s[1]:10.1f}"
                f"  {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
                f"  {rates[0]:5,.0f} → {rates[1]:5,.0f} {len(puts):5} {1000 * median(puts):7.0f}"
            )
