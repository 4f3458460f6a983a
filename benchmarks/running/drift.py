"""Real lines that drift: a running limit beside a certified rule and two peers, on the same audits.

    python -m benchmarks.running.drift DATA_DIR [--runs N] [--cache DIR]

The model is fixed, and outcomes come after each lot of 25. Exits with status 1 if the promise of
the running limit breaks more often than chance explains.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from benchmarks.promise.simulation import most_breaks
from benchmarks.promise.truth import Json
from benchmarks.running import peers
from benchmarks.running.line import Line, Revision, solve
from benchmarks.running.peers import LOT, Tally, Trial
from benchmarks.running.streams import Stream, load_streams
from demur.arrays import Bools, Floats, Ints
from demur.model.model import Model
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL

AUDIT, STRETCH = 0.1, 2_000
ERROR, HELD, WORST_STRETCH = range(3)


def summarise(tally: Tally) -> Floats:
    """(S, 3) the mean error and share held, and the error of the worst stretch of any run."""
    wrong, held = (each.reshape(-1, *each.shape[-2:]) for each in tally)
    sums, lots = np.pad(wrong.cumsum(axis=-1), [(0, 0), (0, 0), (1, 0)]), STRETCH // LOT
    worst = (sums[..., lots:] - sums[..., :-lots]).max(axis=(1, 2)) / STRETCH
    return np.column_stack([wrong.mean(axis=(1, 2)) / LOT, held.mean(axis=(1, 2)) / LOT, worst])


def by_lot(flags: Bools) -> Ints:
    return np.asarray(flags.reshape(*flags.shape[:-1], -1, LOT).sum(axis=-1))


def run_lines(revision: Revision, trial: Trial) -> tuple[Tally, int]:
    """And how many broke the promise. Each line draws the audits that the trial has for it."""
    wrong, held, breaks = [], [], 0
    for run, audits in enumerate(trial.audits):
        line, points = (
            Line(revision, len(audits), np.random.default_rng(run)),
            np.arange(len(audits)),
        )
        lots = [line.send(points[lot], trial.labels[lot]) for lot in trial.lots()]
        assert (np.concatenate([lot.audit for lot in lots]) == audits).all()
        wrong.append([(lot.excess > 0).sum() for lot in lots])
        held.append([(lot.reviewed | lot.audit).sum() for lot in lots])
        breaks += line.broke_promise
    return Tally(np.array(wrong), np.array(held)), breaks


def play(stream: Stream, model: Model, runs: int) -> tuple[dict[str, Floats], int]:
    """Each method's summary, and the most runs in which a running limit broke its promise."""
    x, labels = stream.encoded(model)
    parts, evidence = len(labels) // LOT * LOT, model.evidence
    scores, labels = model.score(x[:parts]), labels[:parts]
    limits = [{"rate": "error", "max": stream.limit}]
    policy: Json = {"constraints": limits, "audit": AUDIT, "max_subset": 1}
    gated, gate_off = policy | {"novelty": stream.novelty}, policy | {"novelty": 0}
    certified = solve(evidence, gated)
    answers, held_out = decide(certified, scores), (evidence.tune, evidence.certify)
    trial = Trial(
        scores.posteriors["blend"],
        labels,
        certified.novel(scores),
        np.array([np.random.default_rng(run).random(parts) < AUDIT for run in range(runs)]),
        AUDIT,
        stream.limit,
        np.concatenate([each.scores.posteriors["blend"] for each in held_out]),
        np.concatenate([each.labels for each in held_out]),
    )
    is_label = answers.kind[None] == LABEL
    wrong = is_label & ~answers.members[np.arange(parts), labels]
    lines = [run_lines(Revision(evidence, each, scores), trial) for each in (gated, gate_off)]
    adaptive = peers.adaptive_conformal, peers.adaptive_threshold
    summaries = {
        "certified": summarise(Tally(by_lot(wrong), by_lot(~is_label))),
        "running": summarise(lines[0][0]),
        "running, gate off": summarise(lines[1][0]),
        "ACI": np.concatenate([summarise(peer(trial)) for peer in adaptive]),
        "CSP-1": summarise(peers.continuous_sampling(trial)),
    }
    return summaries, max(breaks for _, breaks in lines)


def best(summaries: list[Floats], limits: list[float]) -> int:
    """The setting that holds least, of those that keep these streams' limits or come nearest."""
    table = np.array(summaries)
    over = np.maximum(table[..., ERROR] / np.array(limits)[:, None], 1).max(axis=0)
    return int(np.lexsort([table[..., HELD].mean(axis=0), over])[0])


def report(streams: list[Stream], played: list[dict[str, Floats]]) -> None:
    limits, rows = [each.limit for each in streams], []
    for stream, summaries in zip(streams, played, strict=True):
        row = {}
        for name, summary in summaries.items():
            row[name] = summary[best([each[name] for each in played], limits)]
            if len(summary) > 1:
                row[f"{name}, tuned"] = summary[best([summary], [stream.limit])]
        rows.append(row)
    for title, cell in (("Error (held)", "{0:.1%} ({1:.0%})"), ("Worst stretch", "{2:.1%}")):
        print(f"\n{title}\n\n| stream | limit | {' | '.join(rows[0])} |")
        print("|---" * (len(rows[0]) + 2) + "|")
        for stream, row in zip(streams, rows, strict=True):
            cells = " | ".join(cell.format(*each) for each in row.values())
            print(f"| {stream.name} | {stream.limit:.0%} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("--runs", type=int, default=20, metavar="N")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the fitted models here")
    arguments = parser.parse_args()
    streams, models, played, breaks = load_streams(arguments.folder), {}, [], []
    for stream in streams:
        if stream.source not in models:
            models[stream.source] = stream.fit(arguments.cache)
        summaries, broke = play(stream, models[stream.source], arguments.runs)
        played.append(summaries)
        breaks.append(broke)
    report(streams, played)
    print(f"\nRuns that broke the promise, by stream: {breaks}")
    if max(breaks) > most_breaks(arguments.runs):
        sys.exit("The promise broke more often than its confidence allows.")


if __name__ == "__main__":
    main()
