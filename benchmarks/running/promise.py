"""How often the promise of a running limit breaks, against known truth.

    python -m benchmarks.running.promise [--runs N] [--only TEXT]

Exits with status 1 if it, or the tight bound, breaks more often than chance explains.
"""

import argparse
import sys

import numpy as np

from benchmarks.promise.simulation import most_breaks
from benchmarks.running.scenarios import SCENARIOS, Scenario


def measure(scenario: Scenario, runs: int) -> bool:
    """Prints a row of the table. True if the breaks are within chance."""
    table = np.array(
        [
            (
                line.broke_bound,
                line.broke_promise,
                line.excess,
                line.account.allowance(line.revision.policy.confidence),
                line.most_in_flight,
            )
            for line in scenario.runs(runs)
        ]
    )
    breaks, (excess, allowance, in_flight) = table[:, :2].sum(axis=0), table[:, 2:].T
    cells = [
        *(f"{each / runs:.1%}" for each in breaks),
        f"{np.median(excess):.0f} ({excess.max():.0f})",
        f"{np.median(allowance):.0f}",
        f"{np.median(in_flight):.0f}",
    ]
    print(f"| {scenario.name} | {' | '.join(cells)} |", flush=True)
    return bool(breaks.max() <= most_breaks(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500, metavar="N")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the lines with this in their name"
    )
    arguments = parser.parse_args()
    print(
        "| the line | `excess_bound` broke | the promise broke | excess | allowance | in flight |"
    )
    print("|---|---|---|---|---|---|")
    kept = [measure(each, arguments.runs) for each in SCENARIOS if arguments.only in each.name]
    if not all(kept):
        sys.exit("A bound broke more often than its confidence allows.")


if __name__ == "__main__":
    main()
