"""Two Neyman-Pearson problems of Tian and Feng: labels only, with limits on some classes' errors.

The cost is the mean error of the classes that have no limit.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import TARGET, fit_dataset
from benchmarks.papers.output import print_table
from benchmarks.papers.solving import METHODS, Json, attempt
from demur.arrays import Floats
from demur.model.evidence import Evidence
from demur.model.scoring.logspace import softmax
from demur.model.scoring.scores import Scores
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.training.fitting import FitOptions, fit_model

MEANS = np.array([[-1, 2, 1, 1, 1], [1, 1, 0, 2, 0], [2, -1, -1, 0, 0]])
PRIORS = np.array([0.3, 0.3, 0.4])
GAUSSIAN_LIMITS, GAUSSIAN_OPTIMUM = {"1": 0.05, "3": 0.01}, "0.333 ± 0.004"
BEAN_LIMITS, BEAN_PUBLISHED = {"BARBUNYA": 0.05, "BOMBAY": 0.01, "DERMASON": 0.03}, "0.0964"

Errors = dict[str, list[Floats]]
"""By method, and for each seed that got a rule: the limited classes' errors, then the cost."""


@dataclass(frozen=True)
class Results:
    seeds: int
    gaussians: Errors
    beans: Errors


def policy(evidence: Evidence, limits: dict[str, float], fields: Json) -> Json:
    """An error on a free class costs one over its share, so that the classes count alike."""
    shares = dict(zip(evidence.classes, evidence.class_shares, strict=True))
    confusions = [
        {"class": name, "as": [other for other in shares if other != name], "cost": 1 / share}
        for name, share in shares.items()
        if name not in limits
    ]
    return {
        **fields,
        "constraints": [{"rate": "error", "class": name, "max": at} for name, at in limits.items()],
        "costs": {"error": 0, "reject": None, "confusions": confusions},
        "max_subset": 1,
    }


def errors_of(
    evidence: Evidence, limits: dict[str, float], fields: Json, scores: Scores, truth: Floats
) -> list[Floats]:
    """One entry of `Errors`, or none for a refusal. `truth` (n, N) is each row's class mix."""
    outcome = attempt(evidence, policy(evidence, limits, fields))
    if not isinstance(outcome, Solution):
        return []
    errors = (truth * ~decide(outcome.rule, scores).members).sum(axis=0) / truth.sum(axis=0)
    limited = [evidence.classes.index(name) for name in limits]
    return [np.append(errors[limited], np.delete(errors, limited).mean())]


def sample_gaussians(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(PRIORS), rows, p=PRIORS)
    x = MEANS[labels] + rng.standard_normal((rows, MEANS.shape[1]))
    return pd.DataFrame(x).add_prefix("x").assign(**{TARGET: (labels + 1).astype(str)})


def _population(rows: int) -> tuple[Floats, Floats]:
    x = sample_gaussians(rows, 1_000_000).drop(columns=TARGET).to_numpy()
    return x, softmax(x @ MEANS.T - np.square(MEANS).sum(axis=1) / 2 + np.log(PRIORS))


def measure_gaussians(
    seeds: int, rows: int = 10_000, population: int = 50_000, members: int = 16
) -> Errors:
    x, truth = _population(population)
    errors: Errors = {"true densities": [], **{method: [] for method in METHODS}}
    for seed in range(seeds):
        model = fit_model(
            sample_gaussians(rows, seed), TARGET, FitOptions(members=members, seed=seed)
        )
        evidence, scores = model.evidence, model.score(x)
        for method, fields in METHODS.items():
            errors[method] += errors_of(evidence, GAUSSIAN_LIMITS, fields, scores, truth)

    truth = _population(20 * population)[1]
    draws = Scores({"mixture": truth})
    known = replace(evidence, draws=draws)
    fields = METHODS["Jrad as written"]
    errors["true densities"] = errors_of(known, GAUSSIAN_LIMITS, fields, draws, truth)
    return errors


def measure_beans(folder: Path, cache: Path | None, seeds: int) -> Errors:
    """On the certify rows, which an estimated rule never sees."""
    errors: Errors = {method: [] for method in METHODS}
    for seed in range(seeds):
        evidence = fit_dataset(folder, "dry_bean", seed, cache).evidence
        scores, truth = evidence.certify.scores, np.eye(7)[evidence.certify.labels]
        for method, fields in METHODS.items():
            errors[method] += errors_of(evidence, BEAN_LIMITS, fields, scores, truth)
    return errors


def measure(folder: Path, cache: Path | None, seeds: int = 5) -> Results:
    return Results(seeds, measure_gaussians(seeds), measure_beans(folder, cache, seeds))


def print_errors(title: str, limits: dict[str, float], errors: Errors) -> None:
    def cell(values: Floats) -> str:
        if len(values) < 2:
            return f"{values[0]:.4f}" if len(values) else "refused"
        return f"{values.mean():.4f} ± {values.std(ddof=1) / np.sqrt(len(values)):.4f}"

    header = ["", *(f"{name} ≤ {limit}" for name, limit in limits.items()), "cost", "rules"]
    rows = [
        [method, *map(cell, np.reshape(runs, (-1, len(limits) + 1)).T), str(len(runs))]
        for method, runs in errors.items()
    ]
    print_table(f"{title}; means with their standard errors", header, rows)


def show(results: Results, _figures: Path) -> None:
    title = f"Three Gaussians, {results.seeds} seeds (optimum {GAUSSIAN_OPTIMUM})"
    print_errors(title, GAUSSIAN_LIMITS, results.gaussians)
    title = f"Dry bean, {results.seeds} splits (published {BEAN_PUBLISHED})"
    print_errors(title, BEAN_LIMITS, results.beans)
