"""Area under the risk-coverage curve: demur's posteriors against HistGradientBoosting.

    python -m benchmarks.risk_coverage DATA_DIR

The peer trains on the train and tune rows together, and both are measured on the certify rows,
ranked by their top probability. The peer runs with scikit-learn's defaults and with early
stopping, and its better area on each set is the one that counts.
"""

import argparse
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.datasets import Dataset, dataset_names, fit_dataset, load_dataset
from demur.model.scoring.quality import measure_quality

POSTERIORS = ("ensemble", "mixture", "blend")
PEERS = ("peer, defaults", "peer, stopped")


def peer_area(data: Dataset, seed: int, stop_early: bool) -> float:
    """With `stop_early`, the tune rows choose the number of rounds for a fit on all the rows."""
    settings = {"categorical_features": data.categorical, "random_state": seed}
    if stop_early:
        # Without a penalty, leaves for rare classes take huge steps and the fit can diverge.
        settings["l2_regularization"] = 1.0
        probe = HistGradientBoostingClassifier(max_iter=300, early_stopping=True, **settings)
        probe.fit(
            data.x[data.train],
            data.labels[data.train],
            X_val=data.x[data.tune],
            y_val=data.labels[data.tune],
        )
        rounds = max(1, int(probe.validation_score_.argmax()))
        settings |= {"max_iter": rounds, "early_stopping": False}
    rows = np.concatenate([data.train, data.tune])
    peer = HistGradientBoostingClassifier(**settings).fit(data.x[rows], data.labels[rows])
    posterior = peer.predict_proba(data.x[data.certify])
    return measure_quality(posterior, data.labels[data.certify])["risk_coverage_area"]


def measure(folder: Path, name: str, seed: int, cache: Path | None) -> dict[str, float]:
    """Every area for one split of one set."""
    quality = fit_dataset(folder, name, seed, cache).card["quality"]
    data = load_dataset(folder, name, seed)
    areas = {posterior: quality[posterior]["risk_coverage_area"] for posterior in POSTERIORS}
    return areas | {peer: peer_area(data, seed, bool(stop)) for stop, peer in enumerate(PEERS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("--sets", nargs="+", help="the sets to run; by default, all")
    parser.add_argument("--splits", type=int, default=1, help="how many seeds to average over")
    parser.add_argument("--cache", type=Path, help="a folder to keep fitted bundles in")
    arguments = parser.parse_args()
    names = arguments.sets or dataset_names(arguments.folder)
    if not names:
        parser.error(f"{arguments.folder} holds no .csv.gz file")

    columns = (*POSTERIORS, *PEERS)
    print(f"| set | {' | '.join(columns)} | blend / better peer |")
    print("|---" * (len(columns) + 2) + "|")
    ratios = []
    for name in names:
        runs = [
            measure(arguments.folder, name, s, arguments.cache) for s in range(arguments.splits)
        ]
        areas = {column: fmean(run[column] for run in runs) for column in columns}
        ratios.append(areas["blend"] / min(areas[peer] for peer in PEERS))
        cells = " | ".join(f"{area:.4f}" for area in areas.values())
        print(f"| {name} | {cells} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
