"""Real lines that drift, with and without learning, beside online classifiers from river.

    python -m benchmarks.learning DATA_DIR [--only TEXT] [--parts N] [--members M] [--peers NAME...]

Every line runs on the service's own code, with the same audits. `--only start` runs the steady line
that starts from 300 rows. Exits with status 1 if a line that learns breaks its promise.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.datasets import SUFFIX, TARGET
from benchmarks.learning.peer import PEERS, play_peer
from benchmarks.running.streams import Stream, load_streams
from demur.backtesting.line import play_line
from demur.backtesting.parts import PartsToPlay, read_parts
from demur.backtesting.run import Run
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.training.fitting import FitOptions, fit_model

BATCH, FIRST_ROWS = 25, 300


def policy_of(limit: float, novelty: float, *, learn: bool) -> Policy:
    fields = {"guarantee": "running", "audit": 0.1, "max_subset": 1, "novelty": novelty}
    limits = [{"rate": "error", "max": limit}]
    return Policy.model_validate({"constraints": limits, "learn": learn, **fields})


def play(model: Model, policy: Policy, parts: PartsToPlay) -> Run:
    record = play_line(model, policy, parts, delay=0, batch=BATCH, seed=0, progress=lambda _: None)
    return Run.of("", parts, record)


def cell(run: Run) -> str:
    return f"{run.limits[0].rate:.1%} ({run.review:.0%})"


def compare(stream: Stream, options: FitOptions, most: int, peers: list[str]) -> Run:
    model = fit_model(stream.table, TARGET, options)
    parts = read_parts(stream.parts[:most].reset_index(drop=True), model, options)
    plain, learning = (policy_of(stream.limit, stream.novelty, learn=on) for on in (False, True))
    fixed, learned = play(model, plain, parts), play(model, learning, parts)
    others = [play_peer(peer, stream, parts, learning, BATCH) for peer in peers]
    best = min(others, key=lambda run: run.review)
    cells = (
        stream.name,
        f"{len(parts):,}",
        f"{stream.limit:.0%}",
        cell(fixed),
        cell(learned),
        f"{learned.review / fixed.review:.2f}",
        str(len(learned.refits)),
        f"{cell(best)}, {best.title}",
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    return learned


def start_small(folder: Path, options: FitOptions) -> Run:
    """The last 3,000 beans are answered by a line that learned, and by a model of all the rest."""
    rows = (
        pd.read_csv(folder / f"dry_bean{SUFFIX}").drop_duplicates().sample(frac=1, random_state=0)
    )
    rows, runs = rows.reset_index(drop=True), []
    for start, learn in ((FIRST_ROWS, True), (len(rows) - 3_000, False)):
        model = fit_model(rows[:start], TARGET, options)
        policy = policy_of(0.03, 0.005, learn=learn)
        runs.append(play(model, policy, read_parts(rows[start:], model, options)))
    learned, whole = ((run.parts["decision"] != "label").to_numpy() for run in runs)
    print(
        f"From {FIRST_ROWS} rows: review {learned[:1000].mean():.1%} on the first 1,000 parts, and "
        f"{learned[-3000:].mean():.1%} on the last 3,000, where a model of the whole table has "
        f"{whole.mean():.1%}: {learned[-3000:].mean() / whole.mean():.2f}. Errors: "
        f"{runs[0].limits[0].rate:.1%} and {runs[1].limits[0].rate:.1%}."
    )
    return runs[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("--only", default="", help="only the lines whose names end with this")
    parser.add_argument("--parts", type=int, default=100_000, help="the most parts of a stream")
    parser.add_argument("--members", type=int, default=FitOptions.members)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    options = FitOptions(members=arguments.members, keep_rows=True)
    print("| stream | parts | limit | no learning | learning | ratio | refits | river's best |")
    print("|---" * 8 + "|")
    runs = [
        compare(stream, options, arguments.parts, arguments.peers)
        for stream in load_streams(arguments.folder)
        if stream.name.endswith(arguments.only)
    ]
    if "start".endswith(arguments.only):
        runs.append(start_small(arguments.folder, options))
    if any(run.limits[0].verdict == "over" for run in runs):
        sys.exit("A line that learns broke its promise.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
