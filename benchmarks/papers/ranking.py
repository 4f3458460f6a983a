"""What Lorieul leaves open: the twelve criteria ranked on real data.

Areas are on the certify rows, and relative to that of `prob_mean`. They are measured for the
ensemble's labels, as in the paper, and for the blend's, which a policy gives by default.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.datasets import dataset_names, fit_dataset, load_dataset
from benchmarks.papers.output import print_table
from demur.arrays import Floats
from demur.model.model import Model
from demur.model.scoring.quality import risk_coverage_area
from demur.model.scoring.scores import CRITERIA, Posterior
from demur.training.calibration import fit_rejector

BASELINE = "prob_mean"
NO_CRITERION = "the blend's top probability"


@dataclass(frozen=True)
class Areas:
    """By criterion, for each source of labels."""

    ensemble: dict[str, float]
    blend: dict[str, float]


def measure_model(model: Model, tune_x: Floats, certify_x: Floats) -> Areas:
    """The bundle's rejector knows the blend's errors, so another is fitted to the ensemble's."""
    tune, certify, scorer = model.evidence.tune, model.evidence.certify, model.scorer

    def plane(x: Floats) -> Floats:
        opinions = (scorer.evaluate(chunk)["ensemble"].opinions for chunk in scorer.chunks(x))
        return np.concatenate([each.plane() for each in opinions if each])

    def areas(posterior: Posterior, more: dict[str, Floats]) -> dict[str, float]:
        wrong = certify.scores.posteriors[posterior].argmax(axis=1) != certify.labels
        safeties = [*certify.scores.criteria.items(), *more.items()]
        return {name: risk_coverage_area(safety, wrong) for name, safety in safeties}

    tune_wrong = tune.scores.posteriors["ensemble"].argmax(axis=1) != tune.labels
    learned = fit_rejector(plane(tune_x), tune_wrong).safety(plane(certify_x))
    return Areas(
        ensemble=areas("ensemble", {"learned": learned}),
        blend=areas("blend", {NO_CRITERION: certify.scores.posteriors["blend"].max(axis=1)}),
    )


def measure(folder: Path, cache: Path | None) -> dict[str, Areas]:
    results = {}
    for name in dataset_names(folder):
        model, data = fit_dataset(folder, name, cache=cache), load_dataset(folder, name)
        results[name] = measure_model(model, data.x[data.tune], data.x[data.certify])
    return results


def show(results: dict[str, Areas], _figures: Path) -> None:
    def ratios(source: str, name: str) -> list[float]:
        by_set = (getattr(areas, source) for areas in results.values())
        return [areas[name] / areas[BASELINE] for areas in by_set]

    rows = []
    for name in sorted(CRITERIA, key=lambda name: gmean(ratios("ensemble", name))):
        own = ratios("ensemble", name)
        values = (*own, gmean(own), gmean(ratios("blend", name)))
        rows.append([f"`{name}`", *(f"{value:.2f}" for value in values)])
    header = ["criterion", *results, "geometric mean", "the same, for the blend's labels"]
    print_table(f"Risk-coverage area of the ensemble's labels, over {BASELINE}'s", header, rows)
    print(f"\nFor the blend's labels, {NO_CRITERION}: {gmean(ratios('blend', NO_CRITERION)):.2f}")
