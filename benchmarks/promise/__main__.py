"""How often a certified rule breaks a limit, against known truth.

    python -m benchmarks.promise

Exits with status 1 if any scenario breaks the promise by more than chance would explain.
"""

import argparse
import sys

from threadpoolctl import threadpool_limits

from benchmarks.promise.scenarios import SCENARIOS, Scenario
from benchmarks.promise.simulation import Record, most_breaks, rates_without_each_limit, simulate
from demur.arrays import Floats

HEADER = """\
| scenario | limit | true rate without it | true rate, certified | issued | broken | broken if `estimated` |
|---|---|---|---|---|---|---|"""  # noqa: E501


def row(scenario: Scenario, certified: Record) -> str:
    def rates(values: Floats) -> str:
        return ", ".join(f"{value:.3f}" for value in values)

    draws = certified.draws
    cells = (
        scenario.name,
        ", ".join(f"{limit:g}" for limit in certified.limits),
        rates(rates_without_each_limit(scenario)),
        rates(certified.rates.mean(axis=0)) if certified.issued else "",
        f"{certified.issued / draws:.1%}",
        f"{certified.broken / draws:.1%}",
        f"{simulate(scenario, draws, 'estimated').broken / draws:.1%}",
    )
    return f"| {' | '.join(cells)} |"


def lots_note(scenario: Scenario, draws: int) -> str:
    broken = simulate(scenario, draws, declare_lots=False).broken
    return f"{scenario.name}: with the lots ignored, {broken / draws:.1%} of draws break the limit."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--only", nargs="+", choices=[scenario.name for scenario in SCENARIOS])
    arguments = parser.parse_args()
    notes, failed = [], []
    print(HEADER)
    for scenario in SCENARIOS:
        if arguments.only and scenario.name not in arguments.only:
            continue
        certified = simulate(scenario, arguments.draws)
        print(row(scenario, certified), flush=True)
        if scenario.population().lot_sizes is not None:
            notes.append(lots_note(scenario, arguments.draws))
        if certified.broken > most_breaks(arguments.draws):
            failed.append(scenario.name)
    print("", *notes, sep="\n")
    if failed:
        sys.exit(f"The promise is broken for: {', '.join(failed)}.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
