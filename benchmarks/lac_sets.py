"""demur's answers under a `set_size` limit, against MAPIE's LAC sets of the same mean size.

    pip install mapie
    python -m benchmarks.lac_sets DATA_DIR [NAME ...]

A logistic regression, trained on a third of each set, stands for a user's model, and `--scores`
calibrates it on the rest. MAPIE gets the calibrated probabilities, and its empty sets get the top
class. Both are judged on the certify rows.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import load_dataset
from demur.arrays import Bools, Floats, Ints
from demur.model.evidence import Evidence
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.solver import solve_policy
from demur.training.fitting import FitOptions, fit_model

SIZES = (1.1, 1.5, 2.5)


class Passthrough(ClassifierMixin, BaseEstimator):
    """A classifier whose features are its probabilities."""

    def fit(self, x: Floats, labels: Ints) -> "Passthrough":
        self.classes_ = np.arange(x.shape[1])
        return self

    def predict_proba(self, x: Floats) -> Floats:
        return x

    def predict(self, x: Floats) -> Ints:
        return x.argmax(axis=1)


def calibrated_scores(folder: Path, name: str) -> Evidence:
    data = load_dataset(folder, name)
    x, rest, labels, rest_labels = train_test_split(
        data.x, data.labels, train_size=1 / 3, stratify=data.labels, random_state=0
    )
    theirs = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)).fit(x, labels)
    table = pd.DataFrame(theirs.predict_proba(rest)).assign(label=rest_labels)
    return fit_model(table, "label", FitOptions(scores=True)).evidence


def demur_sets(evidence: Evidence, size: float) -> Bools:
    policy = Policy.model_validate(
        {
            "constraints": [{"rate": "set_size", "max": size}],
            "costs": {"extra_class": 0, "reject": None},
            "max_subset": len(evidence.classes),
            "guarantee": "estimated",
        }
    )
    solution = solve_policy(evidence, policy, seconds=120)
    assert isinstance(solution, Solution), solution
    return decide(solution.rule, evidence.certify.scores).members


def mapie_sets(evidence: Evidence, size: float) -> Bools:
    """At the confidence level whose sets come nearest to `size`, found by bisection.

    It conformalizes on the rows that it is judged on, whose many scores give it the finest steps.
    """
    posterior, labels = evidence.certify.scores.posteriors["blend"], evidence.certify.labels
    estimator = Passthrough().fit(posterior, labels)
    top = posterior == posterior.max(axis=1, keepdims=True)
    low, high, tried = 0.5, 1 - 2 / len(labels), []
    for _ in range(16):
        level = (low + high) / 2
        mapie = SplitConformalClassifier(estimator, level, conformity_score="lac")
        sets = mapie.conformalize(posterior, labels).predict_set(posterior)[1][:, :, 0]
        tried.append(np.where(sets.any(axis=1, keepdims=True), sets, top))
        low, high = (level, high) if tried[-1].sum(axis=1).mean() < size else (low, level)
    return min(tried, key=lambda sets: abs(sets.sum(axis=1).mean() - size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["steel_plates", "letter"])
    arguments = parser.parse_args()
    print("| set | limit | size, demur | size, MAPIE | error, demur | error, MAPIE | same set |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.names:
        evidence = calibrated_scores(arguments.folder, name)
        labels = evidence.certify.labels
        for limit in SIZES:
            ours = demur_sets(evidence, limit)
            both = ours, mapie_sets(evidence, ours.sum(axis=1).mean())
            sizes = " | ".join(f"{sets.sum(axis=1).mean():.3f}" for sets in both)
            missed = (~sets[np.arange(len(labels)), labels] for sets in both)
            errors = " | ".join(f"{wrong.mean():.4f}" for wrong in missed)
            same = (both[0] == both[1]).all(axis=1).mean()
            print(f"| {name} | {limit} | {sizes} | {errors} | {same:.1%} |")


if __name__ == "__main__":
    main()
