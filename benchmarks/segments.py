"""Limits for each segment, on a made-up line whose truth is known: promise, review and speed.

python -m benchmarks.segments [--draws 200]
"""

import argparse
import time
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
from scipy.special import softmax

from demur.arrays import Floats, Ints
from demur.model.evidence import Evidence, HeldOut
from demur.model.scoring.scores import Scores
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL
from demur.rules.solver import solve_policy
from demur.tables.schema.segments import Segments

CLASSES, SHARES = ("ok", "dent", "crack"), np.array([0.6, 0.2, 0.2])
EASY, HARD = 3.2, 2.0  # The distance of each class's mean from the origin, in standard deviations.


@dataclass(frozen=True)
class Parts:
    scores: Scores
    truth: Floats
    labels: Ints


@dataclass(frozen=True)
class Line:
    """One press in three is harder. The model does not know which press made a part."""

    presses: int = 3

    @property
    def segments(self) -> Segments:
        return Segments.of({"press": [f"P{number}" for number in range(1, self.presses + 1)]})

    def parts(self, rng: np.random.Generator, rows: int) -> Parts:
        press = rng.integers(1, self.presses + 1, rows)
        labels = rng.choice(len(SHARES), rows, p=SHARES)
        distance = np.where(press % 3 == 0, HARD, EASY)[:, None]
        x = distance * np.eye(3)[labels] + rng.standard_normal((rows, 3))
        posterior = softmax((2 * EASY + HARD) / 3 * x + np.log(SHARES), axis=1)
        truth = softmax(distance * x + np.log(SHARES), axis=1)
        return Parts(Scores({"blend": posterior}, segment=press), truth, labels)

    def evidence(self, rng: np.random.Generator, tune: int, certify: int) -> Evidence:
        first, second = (self.parts(rng, rows) for rows in (tune, certify))
        samples = HeldOut(first.scores, first.labels), HeldOut(second.scores, second.labels)
        return Evidence(CLASSES, SHARES, *samples, segments=self.segments)


def policy(*constraints: dict[str, Any], **fields: Any) -> Policy:
    return Policy.model_validate({"constraints": list(constraints), "max_subset": 1, **fields})


def true_rates(solution: Solution, parts: Parts) -> tuple[Floats, float]:
    """Each press's error, and the share of all parts that go to review."""
    answers, press = decide(solution.rule, parts.scores), parts.scores.segment
    assert press is not None
    wrong = (answers.kind == LABEL) * (1 - (parts.truth * answers.members).sum(axis=1))
    errors = np.bincount(press, wrong)[1:] / np.bincount(press)[1:]
    return errors, float((answers.kind != LABEL).mean())


def simulate(
    line: Line, asked: Policy, limit: float, rows: int, draws: int, truth_rows: int = 100_000
) -> tuple[int, list[float]]:
    """How many draws put some press over `limit`, and the review of each rule that was issued."""
    rng = np.random.default_rng(0)
    parts, broken, reviews = line.parts(rng, truth_rows), 0, []
    for _ in range(draws):
        output = solve_policy(line.evidence(rng, rows * 3 // 5, rows), asked, 600)
        if isinstance(output, Solution):
            errors, review = true_rates(output, parts)
            broken += bool((errors > limit).any())
            reviews.append(review)
    return broken, reviews


def _report_review(draws: int) -> None:
    each = {"rate": "error", "max": 0.03, "per": "press"}
    cases = [
        ("3 presses", Line(), policy(each), 5_000),
        (
            "3 presses, with review ≤ 30%",
            Line(),
            policy(each, {"rate": "review", "max": 0.3}),
            5_000,
        ),
        ("12 presses", Line(12), policy(each), 12_000),
    ]
    for name, line, asked, rows in cases:
        # The peer has hindsight: the loosest limit on all parts that is as safe for each press.
        pooled: list[float] = []
        for most in np.arange(0.004, 0.03, 0.001):
            broken, reviews = simulate(
                line, policy(each | {"max": most, "per": None}), 0.03, rows, 20
            )
            if broken > 1:
                break
            pooled = reviews or pooled
        broken, reviews = simulate(line, asked, 0.03, rows, draws)
        print(
            f"{name}: issued {len(reviews)} of {draws}, broken {broken}; review "
            f"{np.mean(reviews):.1%} (worst {max(reviews):.1%}), one limit {np.mean(pooled):.1%}: "
            f"{np.mean(reviews) / np.mean(pooled):.2f}"
        )


def _report_speed(rounds: int) -> None:
    evidence = Line(50).evidence(np.random.default_rng(0), 7_500, 12_500)
    error, review = {"rate": "error", "max": 0.05}, {"rate": "review", "max": 0.4}
    for name, others, fields in (
        ("certified", [], {}),
        ("certified, with subsets", [], {"max_subset": 3}),
        ("certified, with a limit on all review", [review], {}),
        ("estimated", [], {"guarantee": "estimated"}),
        ("running", [], {"guarantee": "running", "audit": 0.1}),
    ):
        times: dict[str | None, list[float]] = {None: [], "press": []}
        for per in [*times] * rounds:
            asked, start = policy(error | {"per": per}, *others, **fields), time.process_time()
            assert isinstance(solve_policy(evidence, asked, 600), Solution), (name, per)
            times[per].append(1000 * (time.process_time() - start))
        one, many = map(median, times.values())
        print(f"{name}: one limit {one:.0f} ms, 50 segments {many:.0f} ms: {many / one:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    _report_speed(arguments.rounds)
    if arguments.draws:
        _report_review(arguments.draws)


if __name__ == "__main__":
    main()
