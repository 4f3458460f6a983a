"""The share sent to review under certified limits: demur against MAPIE's Learn-then-Test.

    python -m benchmarks.review_share DATA_DIR

A fifth of each set is put aside, and both sides are measured there alone. They answer with labels
and rejects only, and certify at 95% on the same rows. MAPIE thresholds HistGradientBoosting,
trained on demur's train and tune rows together. A refusal counts as sending everything to review.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mapie.risk_control import BinaryRisk, MultiClassificationLTTController, abstention_rate
from scipy.stats import gmean
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, cross_val_predict, train_test_split

from benchmarks.datasets import SUFFIX, TARGET
from demur.arrays import Bools, Floats, Ints
from demur.model.model import Model
from demur.model.scoring.scores import Scores
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.solver import solve_policy
from demur.tables.reading.reader import read_table
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows

SETS = ("steel_plates", "dry_bean", "magic", "wine_quality_white")
TEST_SHARE = 0.2
LARGE_CLASS = 0.1  # Of all rows.
GRID_SIDE = 20
HOLM, SPLIT, FIXED = "bonferroni_holm", "split_fixed_sequence", "fixed_sequence"
# For each number of limits, MAPIE's entries: how many thresholds, and the testing method.
ENTRIES = {
    2: ((1, HOLM), (1, SPLIT), (2, HOLM), (2, SPLIT)),
    1: ((1, FIXED), (1, SPLIT), (2, HOLM), (2, SPLIT)),
}

Limits = list[tuple[int | None, float]]  # A true class, or None for all, and its error limit.


class Rows(NamedTuple):
    x: Floats
    labels: Ints


class Peer:
    """A model's probabilities: out of fold on its own rows, and on the certify and test rows."""

    def __init__(self, classifier: BaseEstimator, seen: Rows, certify: Rows, test: Rows) -> None:
        folds = KFold(3, shuffle=True, random_state=0)
        out_of_fold = cross_val_predict(classifier, *seen, cv=folds, method="predict_proba")
        classifier.fit(*seen)
        self.seen = Rows(out_of_fold, seen.labels)
        self.certify = Rows(classifier.predict_proba(certify.x), certify.labels)
        self.test = classifier.predict_proba(test.x)

        wrong = out_of_fold.argmax(axis=1) != seen.labels
        counts = np.bincount(seen.labels)
        errors = np.bincount(seen.labels, wrong) / np.maximum(counts, 1)
        self.hardest = int(np.argmax(errors * (counts >= LARGE_CLASS * counts.sum())))
        self.limits: Limits = [
            (None, 0.6 * float(wrong.mean())),
            (self.hardest, 0.3 * float(errors[self.hardest])),
        ]

    def answers(self, limits: Limits, thresholds: int, method: str) -> Floats:
        """The class of each test row, or NaN for a reject."""
        controller = MultiClassificationLTTController(
            self._answer if thresholds == 2 else lambda probabilities: probabilities,
            risks=[_error_risk(among) for among, _ in limits],
            target_level=[limit for _, limit in limits],
            confidence_level=0.95,
            best_predict_param_choice=abstention_rate,
            list_predict_params=self._grid(thresholds),
            classes=np.arange(self.test.shape[1]),
            fwer_method=method,
        )
        if method == SPLIT:
            controller.learn_fixed_sequence_order(*self.seen, binary=True)
        controller.calibrate(*self.certify)
        if controller.best_predict_param is None:
            return np.full(len(self.test), np.nan)
        return controller.predict(self.test).astype(float)

    def _answer(self, probabilities: Floats, least_top: float, most_hardest: float) -> Floats:
        """Reject an unsure row, and another class's row that is too likely of the hardest."""
        top = probabilities.argmax(axis=1)
        sure = probabilities[np.arange(len(top)), top] >= least_top
        clear = (top == self.hardest) | (probabilities[:, self.hardest] <= most_hardest)
        return np.where(sure & clear, top, np.nan)

    def _grid(self, thresholds: int) -> Floats:
        """Quantiles of the out-of-fold probabilities. Either threshold can be off."""
        probabilities = self.seen.x
        if thresholds == 1:
            return np.unique(np.quantile(probabilities.max(axis=1), np.linspace(0, 0.99, 100)))
        levels = np.linspace(0, 1, GRID_SIDE + 1)[1:-1] ** 1.5  # Finer where few are rejected.
        others = probabilities[probabilities.argmax(axis=1) != self.hardest, self.hardest]
        least_top = np.unique([0.0, *np.quantile(probabilities.max(axis=1), levels)])
        most_hardest = np.unique([1.0, *np.quantile(others, 1 - levels)])
        return np.array([*product(least_top, most_hardest)])


def _error_risk(among: int | None) -> BinaryRisk:
    def counts(truth: Ints, answer: Floats) -> Bools:
        return np.full(len(truth), True) if among is None else truth == among

    return BinaryRisk(_is_wrong, counts, higher_is_better=False)


def _is_wrong(truth: Ints, answer: Floats) -> Bools:
    return (answer == answer) & (answer != truth)  # An abstention is NaN.


def demur_answers(model: Model, test: Scores, limits: Limits) -> Floats:
    """The class of each test row, or NaN for a reject."""
    constraints = [
        {"rate": "error", "max": limit, "class": None if among is None else model.classes[among]}
        for among, limit in limits
    ]
    # The peer has no novelty gate.
    policy = {"constraints": constraints, "costs": {"error": 1}, "max_subset": 1, "novelty": 0}
    outcome = solve_policy(model.evidence, Policy.model_validate(policy))
    if not isinstance(outcome, Solution):
        return np.full(len(test.posteriors["blend"]), np.nan)
    members = decide(outcome.rule, test).members
    return np.where(members.any(axis=1), members.argmax(axis=1), np.nan)


def draw(folder: Path, name: str, seed: int) -> tuple[Model, Peer, Rows]:
    """Both sides' models for one split of a set without its repeated rows, and the test rows."""
    table = read_table(folder / f"{name}{SUFFIX}").drop_duplicates()
    table, aside = train_test_split(
        table, test_size=TEST_SHARE, stratify=table[TARGET], random_state=seed
    )
    options = FitOptions(seed=seed, deduplicate=True)
    model = fit_model(table, TARGET, options)
    rows, split = prepare_rows(table, TARGET, options)
    rows = rows.with_categories_of(split.train)
    records = aside.drop(columns=TARGET).to_dict("records")
    test = Rows(
        np.array([model.schema.encode(record)[0] for record in records]),
        np.array([model.classes.index(str(label)) for label in aside[TARGET]]),
    )
    seen, certify = (
        Rows(rows.x[own], rows.labels[own])
        for own in (np.append(split.train, split.tune), split.certify)
    )
    categorical = [feature.kind == "category" for feature in rows.schema.features]
    trees = HistGradientBoostingClassifier(categorical_features=categorical, random_state=0)
    return model, Peer(trees, seen, certify, test), test


def measure(model: Model, peer: Peer, test: Rows, count: int) -> Floats:
    """(2, entries) the share to review, and the largest rate over its limit. demur is first."""
    limits = peer.limits[:count]
    answers = np.array(
        [
            demur_answers(model, model.score(test.x), limits),
            *(peer.answers(limits, *entry) for entry in ENTRIES[count]),
        ]
    )
    wrong = _is_wrong(test.labels, answers)
    used = [
        (wrong if among is None else wrong[:, test.labels == among]).mean(axis=1) / limit
        for among, limit in limits
    ]
    return np.array([np.isnan(answers).mean(axis=1), np.max(used, axis=0)])


def print_table(count: int, runs: dict[str, list[Floats]]) -> None:
    """MAPIE's best entry on a set is that of the least mean share, known only afterwards."""
    entries = [f"{thresholds}, {method}" for thresholds, method in ENTRIES[count]]
    columns = [f"{count} limit(s)", "demur", *entries, "ratio", "worst draw", "limit used"]
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    means = []
    for name, draws in runs.items():
        shares, used = np.swapaxes(draws, 0, 1)
        mean = shares.mean(axis=0)
        best = 1 + mean[1:].argmin()
        means.append([*mean, mean[0] / mean[best]])
        cells = [
            *(f"{share:.3f}" for share in mean),
            f"{means[-1][-1]:.2f}",
            f"{(shares[:, 0] / shares[:, best]).max():.2f}",
            f"{used[:, 0].mean():.2f}, {used[:, best].mean():.2f}",
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    *shares, ratio = gmean(means)
    print(f"| geometric mean | {' | '.join(f'{s:.3f}' for s in shares)} | {ratio:.2f} | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--splits", type=int, default=5, help="how many seeds to average over")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # MAPIE warns where it finds no threshold.
    runs: dict[int, dict[str, list[Floats]]] = {count: {} for count in ENTRIES}
    for name, seed in product(arguments.sets, range(arguments.splits)):
        drawn = draw(arguments.folder, name, seed)
        for count, by_set in runs.items():
            by_set.setdefault(name, []).append(measure(*drawn, count))
    for count, by_set in runs.items():
        print_table(count, by_set)


if __name__ == "__main__":
    main()
