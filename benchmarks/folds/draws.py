"""Fits one small table after another, and writes how each rule fares on the other rows.

It uses only the public API, so that it also runs on an earlier release:

    PYTHONPATH=RELEASE/app python -m benchmarks.folds.draws DATA_DIR --folds 0 > split.jsonl
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import demur
from benchmarks.folds.populations import MADE_UP, REAL, Population
from demur.errors import PolicyRefused


def true_rate(constraint: dict[str, Any], decisions: pd.DataFrame, labels: pd.Series) -> float:
    if constraint["rate"] == "review":
        return float((decisions["decision"] != "label").mean())
    held = [label in classes for label, classes in zip(labels, decisions["classes"], strict=True)]
    wrong = ~pd.Series(held, labels.index) & (decisions["decision"] != "reject")
    return float(wrong[labels == constraint.get("class", labels)].mean())


def run(population: Population, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    policies = population.policies()
    folds = {"folds": options.folds} if options.folds else {}
    guarantee = {"guarantee": "cross-validated" if options.folds else "certified"}
    for seed in range(options.first, options.first + options.draws):
        table, rest = population.draw(options.rows, seed)
        rest = rest[: options.rest]
        started = time.process_time()
        model = demur.fit(table, "label", members=options.members, seed=seed, **folds)
        seconds = time.process_time() - started
        for name, policy in policies.items():
            record = {"set": population.name, "seed": seed, "policy": name, "seconds": seconds}
            try:
                rule = model.solve(policy | guarantee, seconds=60)
            except PolicyRefused:
                yield record | {"issued": False, "broken": False, "review": 1.0}
                continue
            decisions, limits = rule.decide(rest), policy["constraints"]
            rates = [true_rate(limit, decisions, rest["label"]) for limit in limits]
            yield record | {
                "issued": True,
                "broken": any(rate > c["max"] for rate, c in zip(rates, limits, strict=True)),
                "review": float((decisions["decision"] != "label").mean()),
                "rates": rates,
                "limits": [limit["max"] for limit in limits],
                "observed": [each.observed for each in rule.result.constraints],
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=[*MADE_UP, *REAL])
    parser.add_argument("--folds", type=int, default=5, help="0 for the plain split")
    parser.add_argument("--rows", type=int, default=600)
    parser.add_argument("--rest", type=int, default=20_000, help="most rows to measure on")
    parser.add_argument("--members", type=int, default=16)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first draw's seed")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Of far values among the other rows.
    for name in options.sets:
        for record in run(Population.load(name, options.data), options):
            print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()
