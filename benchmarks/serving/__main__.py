"""The speed and memory of the service, under load from wrk.

    python -m benchmarks.serving BUNDLE TABLE PART...

TABLE holds the rows to send: numbers only, with none missing. docs/benchmarks/service.md says
what each part measures.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.serving import changes, endurance, head_row, refit, running, side_by_side
from benchmarks.serving.bench import Bench

PARTS = ("peer", "version", "running", "puts", "refit", "start", "growth", "ceiling", "soak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--peer", type=Path, metavar="VENV", help="where MLServer is installed")
    parser.add_argument("--checkout", type=Path, help="another version of demur")
    parser.add_argument("--seconds", type=int, default=5, help="the length of one run of wrk")
    parser.add_argument("--rounds", type=int, default=3, help="how many runs give a median")
    parser.add_argument("--soak", type=int, default=600, help="the length of the soak, in seconds")
    arguments = parser.parse_args()
    if "peer" in arguments.parts and not arguments.peer:
        parser.error("the part `peer` needs --peer VENV")
    if "version" in arguments.parts and not arguments.checkout:
        parser.error("the part `version` needs --checkout")

    seconds, rounds = arguments.seconds, arguments.rounds
    with TemporaryDirectory(prefix="demur-benchmark-") as scratch:
        bench = Bench(arguments.bundle, arguments.table, Path(scratch))
        for part in arguments.parts:
            match part:
                case "peer":
                    side_by_side.compare(bench, arguments.peer, seconds, rounds)
                case "version":
                    side_by_side.compare_with_checkout(bench, arguments.checkout, seconds, rounds)
                case "running":
                    running.against_certified(bench, seconds, rounds)
                case "puts":
                    changes.under_puts(bench, seconds, rounds)
                case "refit":
                    refit.against_refitting(bench)
                case "start":
                    endurance.start(bench, rounds)
                case "growth":
                    endurance.growth(bench, seconds, rounds)
                case "ceiling":
                    head_row.ceiling(bench, seconds)
                case "soak":
                    endurance.soak(bench, arguments.soak)


if __name__ == "__main__":
    main()
