"""False alarms and delays of the monitor, against known truth.

    python -m benchmarks.monitoring

Exits with status 1 if false alarms are more frequent than 5% by more than chance would explain.
"""

import argparse
import sys

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.monitoring import uneven
from benchmarks.monitoring.lines import Line
from benchmarks.monitoring.simulation import (
    LIMIT,
    delays,
    run_quietly,
    run_through_revisions,
    shifts,
)
from benchmarks.promise.scenarios import SCENARIOS
from benchmarks.promise.simulation import most_breaks

ROWS = 4_000
RULES = 5


def print_delays(runs: int) -> None:
    lines = shifts(RULES)
    broken = lines[0].with_error(2 * LIMIT)
    for name, errors in (
        ("before", [line.rates(line.joint)[0] for line in lines]),
        ("after", [line.rates(broken)[0] for line in lines]),
    ):
        print(f"True errors of the rules {name}: {', '.join(f'{each:.4f}' for each in errors)}")
    print("\n| healthy audits first | `audit` | rules | median delay | 90% within |")
    print("|---|---|---|---|---|")
    for healthy, audit in ((0, 1.0), (0, 0.02), (10_000, 1.0), (10_000, 0.02)):
        for count in (1, RULES):
            found = delays(lines[:count], runs, healthy, audit)
            median, most = np.quantile(found, [0.5, 0.9], method="higher")
            print(f"| {healthy:,} | {audit:g} | {count} | {median:g} | {most:g} |", flush=True)


def print_false_alarms(runs: int) -> int:
    """Gives the most runs with an alarm that any scenario had."""
    print("\n| scenario | runs with an alarm | last interval misses |\n|---|---|---|")
    lines = {
        scenario.name: Line.solved(population, scenario.policy)
        for scenario in SCENARIOS
        if (population := scenario.population()).lot_sizes is None
    }
    cases = [(name, line, False) for name, line in lines.items()]
    cases.append(("error, easy audits lost", lines["error"], True))
    counts = []
    for name, line, lose_easy in cases:
        quiet = run_quietly(line, runs, ROWS, lose_easy=lose_easy)
        counts.append(quiet.alarmed)
        print(f"| {name} | {quiet.alarmed / runs:.1%} | {quiet.missed / runs:.1%} |", flush=True)
    counts.append(run_through_revisions(shifts(RULES), runs, ROWS))
    print(f"| error, {RULES} rules in turn | {counts[-1] / runs:.1%} | |")
    return max(counts)


def print_uneven_audits(runs: int) -> int:
    """Gives the most runs with a false alarm that any plan had."""
    print(
        "\n| chances | false alarms | if unweighted | interval ever misses | its width "
        "| delay, hard parts | delay, easy parts |\n|---|---|---|---|---|---|---|"
    )
    counts = []
    for name, plan in uneven.PLANS.items():
        quiet = uneven.run_at_limit(plan, runs)
        counts.append(quiet.alarmed)
        shares = np.array([quiet.alarmed, quiet.alarmed_unweighted, quiet.missed]) / runs
        cells = [f"{each:.1%}" for each in (*shares, quiet.median_width)] + [
            f"{np.median(uneven.parts_to_alarm(plan, rates, runs)):,.0f}"
            for rates in uneven.DOUBLED.values()
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return max(counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    print_delays(runs)
    if max(print_false_alarms(runs), print_uneven_audits(runs)) > most_breaks(runs):
        sys.exit("False alarms are too frequent.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
