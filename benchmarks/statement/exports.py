"""Estimates and certificates from audits whose chances differ, against known truth.

    python -m benchmarks.statement.exports

Each line is exported. A report is made on the export, and a model is fitted and certified on it.
Then the same is done with the chances hidden, so that every audit counts once.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from demur.arrays import Floats
from demur.evaluation.losses import wrong_answers
from demur.model.model import Model
from demur.reports.sample import score_table
from demur.reports.subject import Subject
from demur.reports.summary import summarise
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.solver import solve_policy
from demur.training.fitting import fit_model
from demur.training.options import FitOptions

PARTS, LIMIT = 12_000, 0.08
POLICY = Policy.model_validate({"constraints": [{"rate": "error", "max": LIMIT}]})
CLASSES = np.array(["bad", "ok"])
_OPTIONS = FitOptions(scores=True)

# Each part's chance of an audit, from its risk. That rises with time on the first two lines.
LINES: dict[str, Callable[[Floats], Floats]] = {
    "share falls as faults rise": lambda risk: np.where(risk < 0.5, 0.8, 0.08),
    "share rises with the faults": lambda risk: np.where(risk < 0.5, 0.08, 0.8),
    "audits go where the faults are": lambda risk: 0.08 * 10**risk,
    "faults go where the audits are not": lambda risk: 0.8 / 10**risk,
}


class Line(NamedTuple):
    """An `export`, and the `parts` (n,) with every true class in `label`."""

    export: pd.DataFrame
    parts: pd.DataFrame


class Reported(NamedTuple):
    """The report's rate less the true one, and whether its interval holds the truth."""

    error: float
    covers: bool


def simulate(name: str, seed: int) -> Line:
    """The scores know nothing of a part's risk, which makes up to 40% of them wrong."""
    rng = np.random.default_rng([list(LINES).index(name), seed])
    risk = np.sort(rng.random(PARTS)) if name.startswith("share") else rng.random(PARTS)
    ok = rng.beta(0.25, 0.25, PARTS).clip(1e-4, 1 - 1e-4)
    is_ok = (rng.random(PARTS) < ok) ^ (rng.random(PARTS) < 0.4 * risk**3)
    parts = pd.DataFrame({"bad": 1 - ok, "ok": ok, "label": CLASSES[is_ok.astype(int)]})
    chances = LINES[name](risk)
    audit = rng.random(PARTS) < chances
    log = {
        "id": np.arange(PARTS) + 1,
        "revision": 1,
        "decision": "label",
        "audit": audit,
        "outcome": np.where(audit, parts["label"], ""),
        "audit_probability": chances,
    }
    return Line(pd.DataFrame(log).join(parts[list(CLASSES)]), parts)


def hide_chances(line: Line) -> Line:
    return line._replace(export=line.export.drop(columns="audit_probability"))


def true_error(model: Model, solution: Solution, line: Line) -> float:
    """On all the line's parts."""
    scores = model.score(line.parts[list(model.schema.names)].to_numpy(), solution.rule.criteria)
    labels = pd.Index(model.classes).get_indexer(pd.Index(line.parts["label"])).astype(np.int64)
    return float(wrong_answers(decide(solution.rule, scores).members, labels).mean())


def certify_on(line: Line) -> float | None:
    """The true error of a rule that is fitted and certified on the export. None if refused."""
    model = fit_model(line.export, "outcome", _OPTIONS)
    solution = solve_policy(model.evidence, POLICY)
    return true_error(model, solution, line) if isinstance(solution, Solution) else None


def first_model() -> tuple[Model, Solution]:
    """One that saw none of the lines."""
    model = fit_model(simulate(next(iter(LINES)), 10**6).parts[:3000], "label", _OPTIONS)
    solution = solve_policy(model.evidence, POLICY)
    assert isinstance(solution, Solution)
    return model, solution


def report_on(model: Model, solution: Solution, line: Line) -> Reported:
    rows, truth = score_table(model, line.export, "line"), true_error(model, solution, line)
    [limit] = summarise(Subject(model, POLICY, solution.rule, solution.result, "", rows)).standings
    assert limit.observed is not None and limit.interval
    return Reported(limit.observed - truth, limit.interval[0] <= truth <= limit.interval[1])


def _cells(first: tuple[Model, Solution], lines: list[Line]) -> str:
    errors, covers = np.array([report_on(*first, each) for each in lines]).T
    certified = np.array([error for each in lines if (error := certify_on(each)) is not None])
    return (
        f"{100 * errors.mean():+.2f} | {100 * np.abs(errors).max():.2f} | {covers.mean():.0%} | "
        f"{(certified > LIMIT).sum()} of {len(certified)} | {certified.max(initial=0):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs, first = parser.parse_args().runs, first_model()
    print(
        "| line | chances | report's bias | worst error | covered | certificates broken | worst |"
    )
    print("|---" * 7 + "|")
    for name in LINES:
        lines = [simulate(name, seed) for seed in range(runs)]
        print(f"| {name} | stated | {_cells(first, lines)} |")
        print(f"| | hidden | {_cells(first, list(map(hide_chances, lines)))} |", flush=True)


if __name__ == "__main__":
    main()
