"""A long run of the fault harness on PostgreSQL. The exit status is 1 if a promise was broken.

python -m benchmarks.faults [--kills 100] [--decisions 100000] [--restarts 10] [--running]
                            [--learning] [--minutes M] [--planted NAME]
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.postgres import private_cluster
from demur.demos import three_classes
from demur.model.bundle.storage import save_bundle
from tests.faults.checks import CHECKS, breaches
from tests.faults.harness import Plan, run
from tests.faults.planted import FAULTS


def main() -> None:
    # Each replica imports this module, and must not get torch with it.
    from demur.training.fitting import FitOptions, fit_model

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="of replicas, with SIGKILL")
    parser.add_argument("--decisions", type=int, default=100_000, help="at least")
    parser.add_argument("--restarts", type=int, default=10, help="of PostgreSQL")
    parser.add_argument("--replicas", type=int, default=3)
    parser.add_argument("--planted", choices=FAULTS, help="a bug for the harness to catch")
    parser.add_argument("--running", action="store_true", help="under running limits, with prunes")
    parser.add_argument(
        "--learning", action="store_true", help="the same, with refits and a webhook"
    )
    parser.add_argument("--minutes", type=float, default=Plan.minutes, help="of faults, at most")
    parser.add_argument("--pause", type=float, default=0.05, help="between a client's requests")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    plan = Plan(**vars(asked) | {"running": asked.running or asked.learning})

    with TemporaryDirectory(prefix="demur-faults-") as folder, private_cluster() as cluster:
        bundle = Path(folder, "model")
        options = FitOptions(members=4, keep_rows=plan.learning)
        save_bundle(fit_model(three_classes.sample(3000), "label", options), bundle)
        history = run(plan, bundle, cluster.url, cluster)

    writes = history.predictions + history.puts
    print(f"{history.kills} kills, {history.restarts} restarts of PostgreSQL")
    print(f"{len(history.log):,} decisions and {len(history.revisions):,} revisions")
    print(f"{len(writes):,} writes: {sum(each.attempts > 1 for each in writes):,} retried,", end="")
    print(f" {sum(each.repeat is not None for each in writes):,} repeated after their answer")
    if plan.running:
        outcomes = len({each["id"] for each in history.outcomes})
        print(f"{outcomes:,} outcomes, {history.corrections:,} of them corrections;", end="")
        print(f" {history.log[-1]['step']:,} steps; {history.pruned:,} decisions pruned")
    if plan.learning:
        learned = sum(each["cause"] == "learn" for each in history.revisions)
        print(f"{learned:,} learned models; {len(history.events):,} events sent")
    found = breaches(history)
    for name in (check.__name__ for check in CHECKS):
        lines = found.get(name)
        print(f"{name:23} {f'{len(lines):,} breaches. {lines[0]}' if lines else 'holds'}")
    sys.exit(1 if found else 0)


if __name__ == "__main__":
    main()
