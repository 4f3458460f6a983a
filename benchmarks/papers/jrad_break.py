"""Jrad's break in the constraints at t1, through a running service.

The service starts on the first limits, and the second are scheduled. Rows arrive steadily on both
sides of t1, and no request says anything more of limits.
"""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.papers import jrad_problem as problem
from benchmarks.papers.jrad_problem import AFTER, BEFORE, FEATURES, MAX_ERROR, RATES
from benchmarks.papers.output import BLUE, GREY, ORANGE, new_figure, print_table, save
from benchmarks.servers import running
from demur.arrays import Bools, Floats
from demur.demos import three_classes
from demur.model.bundle.storage import save_bundle
from demur.model.model import Model

PACE = 0.5  # Seconds between batches.


@dataclass(frozen=True)
class Batch:
    """`seconds` is from t1, by the service's clock. `members` and `truth` are (n, 3)."""

    seconds: float
    revision: int
    model: str
    members: Bools
    truth: Floats


def send(client: httpx.Client, rows: int, seed: int, t1: datetime) -> Batch:
    table = three_classes.sample(rows, seed=3_000_000 + seed)
    items = [{"features": row} for row in table[FEATURES].to_numpy().tolist()]
    answer = client.post("/predict/batch", json={"items": items}).raise_for_status()
    decisions = answer.json()["decisions"]
    members = [[name in each["classes"] for name in three_classes.CLASSES] for each in decisions]
    first = decisions[0]
    seconds = (datetime.fromisoformat(first["at"]) - t1).total_seconds()
    truth = problem.one_hot(table)
    return Batch(seconds, first["revision"], first["model"], np.array(members), truth)


def measure(model: Model | None = None, each_side: int = 20, rows: int = 2_000) -> list[Batch]:
    with TemporaryDirectory() as scratch:
        bundle, policy = Path(scratch, "model"), Path(scratch, "policy.json")
        save_bundle(model or problem.fit(seed=0), bundle)
        policy.write_text(json.dumps(problem.policy(BEFORE)))
        options = ("--constraints", policy, "--db", f"sqlite:///{scratch}/demur.db")
        with running("serve", bundle, *options) as server:
            t1 = datetime.now(UTC) + timedelta(seconds=PACE * each_side)
            batches = [send(server.client, rows, 0, t1)]
            change = {"at": t1.isoformat(), "policy": problem.policy(AFTER)}
            server.client.post("/schedule", json=change).raise_for_status()
            while sum(batch.revision > 1 for batch in batches) < each_side:
                if batches[-1].revision == 1 and batches[-1].seconds > 120:
                    raise RuntimeError(f"The change was not applied.\n{server.output()}")
                time.sleep(PACE - time.time() % PACE)
                batches.append(send(server.client, rows, len(batches), t1))
    return batches


def pooled_rates(batches: list[Batch], revision: int) -> Floats:
    own = [(batch.members, batch.truth) for batch in batches if batch.revision == revision]
    return problem.measure_rates(*map(np.concatenate, zip(*own, strict=True)))


def show(batches: list[Batch], figures: Path) -> None:
    rows = []
    for revision, limit in enumerate((BEFORE, AFTER), 1):
        own = [batch for batch in batches if batch.revision == revision]
        rows.append(
            [
                f"{revision}: P_I ≤ {limit}",
                ", ".join({batch.model for batch in own}),
                f"{own[0].seconds:+.1f} to {own[-1].seconds:+.1f}",
                f"{sum(len(batch.truth) for batch in own):,}",
                *(f"{rate:z.3f}" for rate in pooled_rates(batches, revision)),
            ]
        )
    print_table("The break", ["revision", "model", "seconds from t1", "rows", *RATES], rows)

    seconds = [batch.seconds for batch in batches]
    rates = np.array([problem.measure_rates(batch.members, batch.truth) for batch in batches])
    rejected = [np.mean(~batch.members.any(axis=1)) for batch in batches]
    figure = new_figure(10, 3)
    ax = figure.subplots()
    edges = [seconds[0], 0, seconds[-1]]
    ax.plot(seconds, rates[:, 2], "o", color=BLUE, markersize=4, label="P_I")
    ax.stairs([BEFORE, AFTER], edges, baseline=None, color=BLUE, label="its limit")
    ax.plot(seconds, rates[:, 1], "s", color=ORANGE, markersize=4, label="P_E")
    ax.stairs([MAX_ERROR] * 2, edges, baseline=None, color=ORANGE, label="its limit")
    ax.plot(seconds, rejected, "x", color=GREY, markersize=4, label="rejects")
    ax.set(xlabel="seconds from t1", ylabel=f"share of {len(batches[0].truth):,} rows", ylim=0)
    figure.legend(loc="outside right center", frameon=False)
    save(figure, figures / "jrad-break.png")
