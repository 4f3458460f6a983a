"""What a running limit costs on a steady line, beside one that is certified on 1,500 rows.

    python -m benchmarks.running.steady [DATA_DIR] [--draws N] [--cache DIR]

Each draw takes fresh held-out rows, solves both limits on them, and runs a line. With DATA_DIR,
real models join the simulated ones: their parts are drawn at random from rows that they never saw.
Exits with status 1 if some problem's mean review is over 1.3 times the certified rule's.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from benchmarks.running.line import Line, Revision, solve
from benchmarks.running.streams import Stream, bean_drifts, recorded_streams
from demur.arrays import Floats, Ints
from demur.model.evidence import Evidence, HeldOut
from demur.model.scoring.scores import Scores
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL

LIMIT, AUDIT, MOST_RATIO = 0.03, 0.1, 1.3
TUNE_ROWS, CERTIFY_ROWS, POINTS = 900, 1_500, 8_000
PARTS, LOT = 20_000, 50
POLICY = {"constraints": [{"rate": "error", "max": LIMIT}], "audit": AUDIT, "max_subset": 1}


@dataclass(frozen=True)
class Problem:
    """M equally likely parts: what the model says of them, and their true classes (M,)."""

    name: str
    scores: Scores
    labels: Ints

    def evidence(self, rng: np.random.Generator) -> Evidence:
        rows = (rng.integers(len(self.labels), size=size) for size in (TUNE_ROWS, CERTIFY_ROWS))
        tune, certify = (HeldOut(self.scores.take(each), self.labels[each]) for each in rows)
        shares = self.scores.posteriors["blend"].mean(axis=0)
        return Evidence(tuple(map(str, range(len(shares)))), shares, tune, certify)


def simulated(name: str, classes: int, spread: float, sharpening: float = 1.0) -> Problem:
    """The model's logits are the true ones, with noise, times `sharpening`."""
    rng = np.random.default_rng(classes)
    logits = spread * rng.standard_normal((POINTS, classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    posterior = softmax(sharpening * (logits + 0.4 * rng.standard_normal(logits.shape)), axis=1)
    return Problem(name, Scores({"blend": posterior}), labels)


def real(name: str, stream: Stream, cache: Path | None) -> Problem:
    model = stream.fit(cache)
    x, labels = stream.encoded(model)
    return Problem(name, Scores({"blend": model.score(x).posteriors["blend"]}), labels)


def problems(folder: Path | None, cache: Path | None) -> Iterator[Problem]:
    yield simulated("2 classes, easy", 2, 7.0)
    yield simulated("4 classes, easy", 4, 9.0)
    yield simulated("4 classes, hard", 4, 3.5)
    yield simulated("4 classes, overconfident", 4, 6.0, sharpening=2.5)
    yield simulated("6 classes, underconfident", 6, 6.0, sharpening=0.6)
    if folder:
        yield real("dry bean", next(bean_drifts(folder, gain=1.0)), cache)
        yield real("`noaa_weather`, shuffled", next(recorded_streams(folder)), cache)


def play(problem: Problem, rng: np.random.Generator) -> Floats:
    """The certified rule's review and error, then the running limit's, and its share screened."""
    evidence, labels = problem.evidence(rng), problem.labels
    fixed = decide(solve(evidence, POLICY), problem.scores)
    is_label = fixed.kind == LABEL
    wrong = is_label & ~fixed.members[np.arange(len(labels)), labels]
    line, screened = Line(Revision(evidence, POLICY, problem.scores), PARTS, rng), 0
    for points in rng.integers(len(labels), size=(PARTS // LOT, LOT)):
        screened += LOT * (line.state == "screening")
        line.send(points, labels[points])
    running = np.array([line.reviewed, line.excess + LIMIT * PARTS, screened]) / PARTS
    return np.array([1 - is_label.mean(), wrong.mean(), *running])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", metavar="DATA_DIR")
    parser.add_argument("--draws", type=int, default=20, metavar="N")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the fitted models here")
    arguments = parser.parse_args()
    print("| problem | certified | running | screened | ratio | worst draw | draws over 1.3 |")
    print("|---|---|---|---|---|---|---|")
    ratios = []
    for problem in problems(arguments.folder, arguments.cache):
        seeds = map(np.random.default_rng, range(arguments.draws))
        table = np.array([play(problem, rng) for rng in seeds])
        fixed, fixed_error, running, error, screened = table.mean(axis=0)
        each = table[:, 2] / table[:, 0]
        ratios.append(running / fixed)
        print(
            f"| {problem.name} | {fixed:.1%} ({fixed_error:.1%}) | {running:.1%} ({error:.1%}) "
            f"| {screened:.1%} | {ratios[-1]:.2f} | {each.max():.2f} | {sum(each > MOST_RATIO)} |",
            flush=True,
        )
    if max(ratios) > MOST_RATIO:
        sys.exit(f"A running limit sent over {MOST_RATIO} times as many parts to review.")


if __name__ == "__main__":
    main()
