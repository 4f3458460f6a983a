"""Certified solves on generated rows, timed in whichever version of demur is on the path.

Each line of input names a case, and is answered with the time of one solve and the rule's cost.
Only modules that every version has are imported.
"""

import json
import sys
import time
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from demur.model import evidence as stored
from demur.model.evidence import Evidence, HeldOut
from demur.rules import solver

Scores = vars(stored)["Scores"]  # Its own module differs between versions.


class Case(NamedTuple):
    """The true class of a row leads the others by `separation` standard deviations."""

    classes: int
    table_rows: int
    separation: float
    policy: dict[str, Any]
    lot_size: int | None = None


def limits(*constraints: dict[str, Any], **fields: Any) -> dict[str, Any]:
    return {"constraints": list(constraints), "costs": {"error": 1}, **fields}


def limit(rate: str, most: float, of: str | None = None, said: str | None = None) -> dict[str, Any]:
    return {"rate": rate, "max": most, "class": of, "as": said}


ESCAPES = limits(
    limit("confusion", 0.01, "c1", "c0"), limit("review", 0.15), costs={"error": 1, "reject": 0.2}
)
THREE = limits(limit("error", 0.03), limit("error", 0.05, "c1"), limit("review", 0.25))
CASES = {
    "one limit, 2 classes, 2,000 rows": Case(2, 2000, 2.0, limits(limit("error", 0.04))),
    "escapes and review, 3 classes, 12,000 rows": Case(3, 12_000, 2.6, ESCAPES),
    "the same in lots of 10, looser": Case(
        3, 12_000, 2.6, limits(limit("confusion", 0.04, "c1", "c0"), limit("review", 0.2)), 10
    ),
    "the same as the second, 200,000 rows": Case(3, 200_000, 2.6, ESCAPES),
    "error and subsets, 7 classes, 2,000 rows": Case(
        7, 2000, 2.3, limits(limit("error", 0.1), limit("subset", 0.2))
    ),
    "three limits, 7 classes, 13,000 rows": Case(7, 13_000, 2.9, THREE),
    "the same without subsets": Case(7, 13_000, 2.9, THREE | {"max_subset": 1}),
    "three limits, 26 classes, 20,000 rows": Case(26, 20_000, 3.6, THREE),
    "one limit, 100 classes, 5,000 rows": Case(100, 5000, 3.6, limits(limit("error", 0.05))),
}


@cache
def evidence_of(name: str) -> Evidence:
    """Gaussian classes of equal size, with their exact posteriors."""
    case, rng = CASES[name], np.random.default_rng(0)

    def held_out(share: float) -> HeldOut:
        rows = round(share * case.table_rows)
        labels = rng.integers(case.classes, size=rows)
        x = rng.standard_normal((rows, case.classes))
        x[np.arange(rows), labels] += case.separation
        odds = np.exp(case.separation * x)
        lots = np.arange(rows) // case.lot_size if case.lot_size else None
        return HeldOut(Scores({"blend": odds / odds.sum(axis=1, keepdims=True)}), labels, lots)

    return Evidence(
        classes=tuple(f"c{index}" for index in range(case.classes)),
        class_shares=np.full(case.classes, 1 / case.classes),
        tune=held_out(0.15),
        certify=held_out(0.25),
        table_rows=case.table_rows,
    )


def solve(evidence: Evidence, policy: Any) -> Any:
    if earlier := vars(solver).get("Solver"):  # Version 0.1.0.
        return earlier(evidence).solve(policy, time_limit=60)
    return solver.solve_policy(evidence, policy, 60)


def time_solve(name: str) -> tuple[float, float]:
    """Milliseconds of CPU time, and the expected cost of the rule. A refusal is an error."""
    evidence = evidence_of(name)
    policy = vars(solver)["Policy"].model_validate(CASES[name].policy)
    start = time.process_time()
    outcome = solve(evidence, policy)
    spent = time.process_time() - start
    assert isinstance(outcome, vars(solver)["Solution"]), f"{name}: {outcome}"
    return 1000 * spent, outcome.result.expected_cost


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(time_solve(line.strip())), flush=True)
