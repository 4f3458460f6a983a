"""On real data: how far Jrad's method misses its limits, and what certification costs.

A set's certify rows stand for the population, and every rule is measured on all of them. Estimated
rules never see them. A certified rule is tested on a sample of the same size, drawn from them with
replacement, so the share of draws whose rule breaks its limit should be 5% at most.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.datasets import dataset_names, fit_dataset
from benchmarks.papers.output import print_table
from benchmarks.papers.solving import METHODS, Json, attempt, solve
from demur.arrays import Floats
from demur.model.evidence import Evidence, HeldOut
from demur.model.scoring.scores import Scores
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide

SHARE_OF_ERROR = 0.5  # A limit is this share of the error that the tune rows show with no limit.
BISECTIONS = 11
ERROR, REVIEW, COST = range(3)
# What each limit is on, and how its price is shown. A limit on one class is mostly met by giving
# that label more often, which sends nothing to review.
SCOPES = (
    ("all rows", "share sent to review", REVIEW, ".0%"),
    ("the class with most errors", "mean cost", COST, ".3f"),
)


@dataclass(frozen=True)
class Comparison:
    """An outcome is the ERROR as a multiple of its limit, the REVIEW share, and the COST.

    hindsight  the loosest estimated rule that keeps the limit on the population
    certified  (issued, 3) for each draw that got a rule
    """

    rows: int
    limit: float
    as_written: Floats
    estimated: Floats
    hindsight: Floats
    certified: Floats
    draws: int


def choose_constraints(evidence: Evidence) -> list[Json]:
    """One for each of SCOPES."""
    labels = evidence.tune.labels
    wrong = evidence.tune.scores.posteriors["blend"].argmax(axis=1) != labels
    worst = np.bincount(labels, wrong).argmax()
    errors = {None: wrong.mean(), evidence.classes[worst]: wrong[labels == worst].mean()}
    return [
        {"rate": "error", "class": name, "max": float(f"{SHARE_OF_ERROR * error:.2g}")}
        for name, error in errors.items()
    ]


def compare(evidence: Evidence, constraint: Json, draws: int) -> Comparison:
    population, limit = evidence.certify, constraint["max"]
    names = np.array(evidence.classes)[population.labels]
    counted = (names == constraint["class"]) | (constraint["class"] is None)

    def policy(method: str, at_most: float = limit) -> Json:
        return {"constraints": [constraint | {"max": at_most}], **METHODS[method]}

    def judge(solution: Solution) -> Floats:
        members = decide(solution.rule, population.scores).members
        sizes = members.sum(axis=1)
        wrong = (sizes > 0) & ~members[np.arange(len(sizes)), population.labels]
        costs = np.where(wrong | (sizes == 0), 1, (sizes - 1) / 2)
        return np.array([wrong[counted].mean() / limit, np.mean(sizes != 1), costs.mean()])

    low, high = limit / 100, min(1.0, 4 * limit)
    for _ in range(BISECTIONS):
        middle = (low * high) ** 0.5
        keeps = judge(solve(evidence, policy("estimated", middle)))[ERROR] <= 1
        low, high = (middle, high) if keeps else (low, middle)

    rng, blend = np.random.default_rng(0), population.scores.posteriors["blend"]
    certified = []
    for rows in rng.integers(len(blend), size=(draws, len(blend))):
        sample = HeldOut(Scores({"blend": blend[rows]}), population.labels[rows])
        outcome = attempt(replace(evidence, certify=sample), policy("certified"))
        if isinstance(outcome, Solution):
            certified.append(judge(outcome))
    return Comparison(
        int(counted.sum()),
        limit,
        as_written=judge(solve(evidence, policy("Jrad as written"))),
        estimated=judge(solve(evidence, policy("estimated"))),
        hindsight=judge(solve(evidence, policy("estimated", low))),
        certified=np.array(certified).reshape(-1, 3),
        draws=draws,
    )


def measure(folder: Path, cache: Path | None, draws: int = 60) -> dict[str, list[Comparison]]:
    results = {}
    for name in dataset_names(folder):
        evidence = fit_dataset(folder, name, cache=cache).evidence
        results[name] = [compare(evidence, each, draws) for each in choose_constraints(evidence)]
    return results


def _cells(comparison: Comparison, price: int, style: str) -> list[str]:
    def pair(outcome: Floats) -> str:
        return f"{outcome[ERROR]:.2f} ({outcome[price]:{style}})"

    certified = comparison.certified
    return [
        f"{comparison.rows:,}",
        f"{comparison.limit:g}",
        pair(comparison.as_written),
        pair(comparison.estimated),
        pair(certified.mean(axis=0)) if len(certified) else "refused",
        f"({comparison.hindsight[price]:{style}})",
        f"{comparison.draws - len(certified)}",
        f"{np.sum(certified[:, ERROR] > 1)}",
    ]


def show(results: dict[str, list[Comparison]], _figures: Path) -> None:
    for at, (scope, measured, price, style) in enumerate(SCOPES):
        comparisons = {name: each[at] for name, each in results.items()}
        draws = next(iter(comparisons.values())).draws
        print_table(
            f"A limit on the error of {scope}: error / limit ({measured}), {draws} draws",
            ["set", "rows", "limit", *METHODS, "hindsight", "refused", "broken"],
            ([name, *_cells(each, price, style)] for name, each in comparisons.items()),
        )
        ratios = [
            each.certified[:, price].mean() / each.hindsight[price]
            for each in comparisons.values()
            if len(each.certified) and each.hindsight[price]
        ]
        if ratios:
            print(f"\nCertified over hindsight, geometric mean: {gmean(ratios):.2f}")
