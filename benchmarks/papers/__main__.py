"""The tables and figures of the papers that demur rests on.

    python -m benchmarks.papers DATA_DIR
    python -m benchmarks.papers --only jrad break lorieul

Tables are printed as Markdown, and figures replace those in docs/figures.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from threadpoolctl import threadpool_limits

from benchmarks.datasets import dataset_names
from benchmarks.papers import guarantees, jrad, jrad_break, lorieul, neyman_pearson, ranking

SYNTHETIC = {"jrad": jrad, "break": jrad_break, "lorieul": lorieul}
ON_DATA = {"guarantees": guarantees, "ranking": ranking, "neyman-pearson": neyman_pearson}
PARTS = SYNTHETIC | ON_DATA
FIGURES = Path(__file__).parents[2] / "docs" / "figures"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?", metavar="DATA_DIR")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cache", type=Path, help="a folder to keep fitted bundles in")
    parser.add_argument("--figures", type=Path, default=FIGURES, help="where figures go")
    arguments = parser.parse_args()
    needy = [name for name in arguments.only if name in ON_DATA]
    if needy and not (arguments.folder and dataset_names(arguments.folder)):
        parser.error(f"give a DATA_DIR with .csv.gz files in it, for {', '.join(needy)}")

    with TemporaryDirectory() as scratch:
        data = arguments.folder, arguments.cache or Path(scratch)
        for name in arguments.only:
            start, part = time.process_time(), PARTS[name]
            print(f"\n## {name}", flush=True)
            part.show(part.measure(*data) if name in ON_DATA else part.measure(), arguments.figures)
            print(f"\n{time.process_time() - start:.0f} s of CPU time.", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)  # The work is too small to share out.
    with threadpool_limits(1):
        main()
