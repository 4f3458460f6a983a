"""The share sent to review under certified limits: demur against MAPIE's Learn-then-Test.

    python -m benchmarks.review_share DATA_DIR [CACHE_DIR]

Both answer with labels and rejects only, certify at 95% on the same rows, and are measured there.
MAPIE thresholds HistGradientBoosting, trained on demur's train and tune rows together. A refusal
counts as sending everything to review.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from mapie.risk_control import BinaryRisk, MultiClassificationLTTController, abstention_rate
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.datasets import Dataset, fit_dataset, load_dataset
from demur.arrays import Floats, Ints
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.solver import solve_policy

SETS = ("steel_plates", "dry_bean", "magic", "wine_quality_white")
SPLITS = 5
LARGE_CLASS = 0.1  # Of all rows.
METHODS = {
    "two limits": ("bonferroni_holm", "split_fixed_sequence"),
    "overall limit": ("fixed_sequence", "split_fixed_sequence"),
}

Limits = list[tuple[int | None, float]]  # A true class, or None for all, and its error limit.


class Peer:
    """The trees' probabilities: out of fold on their own rows, and on the certify rows."""

    def __init__(self, data: Dataset) -> None:
        seen = np.concatenate([data.train, data.tune])
        trees = HistGradientBoostingClassifier(random_state=0)
        x, self.seen_labels = data.x[seen], data.labels[seen]
        folds = KFold(3, shuffle=True, random_state=0)
        self.seen = cross_val_predict(trees, x, self.seen_labels, cv=folds, method="predict_proba")
        self.certify = trees.fit(x, self.seen_labels).predict_proba(data.x[data.certify])
        self.labels = data.labels[data.certify]

    def limits(self) -> Limits:
        """0.6 of the unconstrained error, and 0.3 of that of the hardest large class."""
        wrong = self.seen.argmax(axis=1) != self.seen_labels
        counts = np.bincount(self.seen_labels)
        errors = np.bincount(self.seen_labels, wrong) / np.maximum(counts, 1)
        hardest = int(np.argmax(errors * (counts >= LARGE_CLASS * counts.sum())))
        return [(None, 0.6 * float(wrong.mean())), (hardest, 0.3 * float(errors[hardest]))]

    def review_share(self, limits: Limits, method: str) -> float:
        grid = np.unique(np.quantile(self.certify.max(axis=1), np.linspace(0, 0.99, 100)))
        controller = MultiClassificationLTTController(
            lambda probabilities: probabilities,
            risks=[_error_risk(among) for among, _ in limits],
            target_level=[limit for _, limit in limits],
            confidence_level=0.95,
            best_predict_param_choice=abstention_rate,
            list_predict_params=grid,
            classes=np.arange(self.certify.shape[1]),
            fwer_method=method,
        )
        if method == "split_fixed_sequence":
            controller.learn_fixed_sequence_order(self.seen, self.seen_labels, binary=True)
        controller.calibrate(self.certify, self.labels)
        if controller.best_predict_param is None:
            return 1.0
        return float(np.isnan(controller.predict(self.certify).astype(float)).mean())


def _error_risk(among: int | None) -> BinaryRisk:
    def is_wrong(truth: Ints, answer: Floats) -> np.ndarray:
        return (answer == answer) & (answer != truth)  # An abstention is NaN.

    def counts(truth: Ints, answer: Floats) -> np.ndarray:
        return np.full(len(truth), True) if among is None else truth == among

    return BinaryRisk(is_wrong, counts, higher_is_better=False)


def review_share(model: Model, limits: Limits) -> float:
    constraints = [
        {"rate": "error", "max": limit, "class": None if among is None else model.classes[among]}
        for among, limit in limits
    ]
    # The peer has no novelty gate.
    policy = {"constraints": constraints, "max_subset": 1, "novelty": 0}
    outcome = solve_policy(model.evidence, Policy.model_validate(policy))
    return outcome.result.shares.reject if isinstance(outcome, Solution) else 1.0


def main(folder: Path, cache: Path | None = None) -> None:
    warnings.simplefilter("ignore")  # MAPIE warns where it finds no threshold.
    shares: dict[tuple[str, str], list[list[float]]] = {}
    for name in SETS:
        for seed in range(SPLITS):
            model = fit_dataset(folder, name, seed, cache)
            peer = Peer(load_dataset(folder, name, seed))
            for limits, (work, methods) in zip((2, 1), METHODS.items(), strict=True):
                chosen = peer.limits()[:limits]
                row = [
                    review_share(model, chosen),
                    *(peer.review_share(chosen, m) for m in methods),
                ]
                shares.setdefault((work, name), []).append(row)

    for work, methods in METHODS.items():
        print(f"\n| {work} | demur | {' | '.join(methods)} | demur / MAPIE's best |")
        print("|---" * 5 + "|")
        means = np.array([np.mean(shares[work, name], axis=0) for name in SETS])
        ratios = means[:, 0] / means[:, 1:].min(axis=1)
        for name, mean, ratio in zip(SETS, means, ratios, strict=True):
            print(f"| {name} | {' | '.join(f'{share:.3f}' for share in mean)} | {ratio:.2f} |")
        overall = " | ".join(f"{share:.3f}" for share in gmean(means))
        print(f"| geometric mean | {overall} | {gmean(ratios):.2f} |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
