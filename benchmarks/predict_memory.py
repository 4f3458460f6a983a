"""Peak memory and speed of `demur predict` as its table grows.

    python -m benchmarks.predict_memory [--rows 100000 1000000]

The peer loads the same table whole with pandas, and scores it with the same model.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIT = """
from demur.demos import three_classes
from demur.model.bundle.storage import save_bundle
from demur.training.fitting import fit_model
save_bundle(fit_model(three_classes.sample(3000, seed=0), "label"), "model")
"""
WRITE = """
import sys
from demur.demos import three_classes
table = three_classes.sample(int(sys.argv[1]), seed=1)
table.insert(0, "serial", [f"P{number:08}" for number in range(len(table))])
table.to_csv("parts.csv", index=False)
table.to_parquet("parts.parquet")
"""
WHOLE = """
import pandas as pd
from threadpoolctl import threadpool_limits
from demur.model.bundle.storage import load_bundle
model, table = load_bundle("model"), pd.read_csv("parts.csv")
with threadpool_limits(1, user_api="blas"):
    model.score(table[list(model.schema.names)].to_numpy())
"""
PREDICT = ("-m", "demur.cli", "predict", "model")
CASES = {
    "CSV to CSV": (*PREDICT, "parts.csv", "--out", "out.csv"),
    "Parquet to Parquet": (*PREDICT, "parts.parquet", "--out", "out.parquet"),
    "peer: load whole, score only": ("-c", WHOLE),
}


def run(folder: Path, *arguments: str) -> tuple[float, float]:
    """The peak MiB and the seconds of a Python process.

    A child's peak starts from its parent's size, so this process imports nothing large.
    """
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            sys.exit(log.read())
    mebibyte = 2**20 if sys.platform == "darwin" else 2**10
    return usage.ru_maxrss / mebibyte, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[100_000, 1_000_000])
    few, many = parser.parse_args().rows
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in CASES}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(folder, "-c", FIT)
        for rows in (few, many):
            run(folder, "-c", WRITE, str(rows))
            for case, arguments in CASES.items():
                results[case].append(run(folder, *arguments))
    print(f"| run | MiB at {few:,} rows | MiB at {many:,} | growth | seconds at {many:,} |")
    print("|---|---|---|---|---|")
    for case, ((small, _), (large, seconds)) in results.items():
        print(f"| {case} | {small:.0f} | {large:.0f} | {large / small:.2f} | {seconds:.0f} |")


if __name__ == "__main__":
    main()
