"""How often a statement's bounds are wrong, against known truth, and what a verdict takes.

    python -m benchmarks.statement

Exits with status 1 if a bound is wrong more often than 5% by more than chance would explain.
"""

import argparse
import sys

from benchmarks.promise.simulation import most_breaks
from benchmarks.statement.lines import AUDIT, LIMIT, LINES, UNEVEN
from benchmarks.statement.simulation import (
    RATES,
    audits_needed,
    clopper_pearson,
    count_mistakes,
    estimate_errors,
    verdict_after,
)

CONFIDENCE = 0.95


def print_mistakes(runs: int) -> int:
    """Gives the most runs in which any one bound or verdict was wrong."""
    kinds = [f"{rate} {side}" for rate in RATES for side in ("upper", "lower", "verdict")]
    print(f"| line | {' | '.join(kinds)} | Clopper and Pearson |\n|{'---|' * (len(kinds) + 2)}")
    worst = 0
    for line in LINES:
        counts = count_mistakes(line, runs, CONFIDENCE)
        cells = (f"{counts[kind] / runs:.1%}" for kind in (*kinds, "usual"))
        print(f"| {line} | {' | '.join(cells)} |", flush=True)
        worst = max(worst, *(counts[kind] for kind in kinds))
    return worst


def print_estimates(runs: int) -> None:
    print("| line | estimate's bias | its worst error | the plain mean's bias |\n|---|---|---|---|")
    for line in UNEVEN:
        ours, plain = 100 * estimate_errors(line, runs).T
        print(f"| {line} | {ours.mean():+.2f} | {abs(ours).max():.2f} | {plain.mean():+.2f} |")


def print_audits_needed(error: float) -> None:
    wanted = "kept" if error < LIMIT else "broken"

    def usual(audits: int) -> bool:
        found = round(error * audits)
        if wanted == "kept":
            return clopper_pearson(found, audits, CONFIDENCE) <= LIMIT
        return 1 - clopper_pearson(audits - found, audits, CONFIDENCE) > LIMIT

    ours = audits_needed(lambda n: verdict_after(n, error, LIMIT, AUDIT, CONFIDENCE) == wanted)
    print(f"| {error:.1%} | `{wanted}` | {ours:,} | {audits_needed(usual):,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("| true error | verdict | audits | Clopper and Pearson |\n|---|---|---|---|")
    for share in (0, 1 / 3, 2 / 3, 0.8, 0.9, 1.5, 2):
        print_audits_needed(share * LIMIT)
    print()
    print_estimates(runs)
    print()
    sys.exit(print_mistakes(runs) > most_breaks(runs))


if __name__ == "__main__":
    main()
