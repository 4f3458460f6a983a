"""Whether exact certificates send less to review if the tune rows are scored out of fold.

    python -m benchmarks.folds.tune_rows DATA_DIR

Each method learns from the same 75% of a table, and certifies on the same fresh rows, of which
there are several draws for each fit. A refusal counts as sending everything to review.

    split   the default: 60% train and 15% tune
    folds   three folds over the 75%, whose own models serve
    refit   those folds give the tune rows, and one more model serves. It trains on 67.5%, and
            keeps 7.5% to tell it when to stop
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.folds.populations import MADE_UP, REAL, Population
from demur.model.evidence import Evidence, HeldOut
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL
from demur.rules.solver import solve_policy
from demur.training.fitting import FitOptions, fit_model

METHODS: dict[str, dict[str, Any]] = {
    "split": {},
    "folds": {"folds": 3},
    "refit": {"split": (90, 10)},
}
FRESH_ROWS = 3_000
CERTIFY_DRAWS = 6


def review_share(evidence: Evidence, fresh: HeldOut, rows: int, policy: Policy) -> float:
    """The mean over draws of so many certify rows, measured on the fresh rows that are left."""
    rng, shares = np.random.default_rng(0), []
    for _ in range(CERTIFY_DRAWS):
        drawn, rest = np.split(rng.permutation(len(fresh.labels)), [rows])
        certify = HeldOut(fresh.scores.take(drawn), fresh.labels[drawn])
        outcome = solve_policy(replace(evidence, certify=certify), policy, seconds=60)
        if isinstance(outcome, Solution):
            shares.append((decide(outcome.rule, fresh.scores.take(rest)).kind != LABEL).mean())
        else:
            shares.append(1.0)
    return float(np.mean(shares))


def compare(population: Population, options: argparse.Namespace) -> pd.DataFrame:
    policy, records = Policy.model_validate(population.policies()["error"]), []
    for seed in range(options.draws):
        table, rest = population.draw(options.rows * 3 // 4, seed)
        fresh = rest[rest["label"].isin(table["label"])][:FRESH_ROWS]
        evidence, seconds = {}, {}
        for method, own in METHODS.items():
            started = time.process_time()
            fit = FitOptions(members=options.members, seed=seed, **own)
            evidence[method] = fit_model(table, "label", fit, certify=fresh).evidence
            seconds[method] = time.process_time() - started
        evidence["refit"] = replace(evidence["refit"], tune=evidence["folds"].tune)
        seconds["refit"] += seconds["folds"]
        for method, each in evidence.items():
            review = review_share(each, each.certify, options.rows // 4, policy)
            records.append((population.name, method, review, seconds[method]))
    return pd.DataFrame(records, columns=["set", "method", "review", "seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=[*MADE_UP, *REAL])
    parser.add_argument("--rows", type=int, default=600)
    parser.add_argument("--members", type=int, default=16)
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    records = pd.concat(compare(Population.load(n, options.data), options) for n in options.sets)
    averages: dict[str, Literal["mean", "median"]] = {"review": "mean", "seconds": "median"}
    for figure, average in averages.items():
        table = records.pivot_table(figure, "set", "method", average)[list(METHODS)]
        table.loc["over the split"] = gmean(table.div(table["split"], axis=0))
        print(f"\n{figure}\n{table.round(3)}")


if __name__ == "__main__":
    main()
