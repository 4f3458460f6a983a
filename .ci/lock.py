"""Writes requirements.lock: the versions that pip chooses today for pyproject.toml."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A release of torch is a large download and may change what a seed gives, so it moves by hand.
HELD = ["torch==2.13.0"]
HEADER = "# Written by `make lock`. Use it with `pip install --constraint`.\n"


def main() -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--ignore-installed"]
    report = subprocess.check_output(
        [*pip, "--report", "-", f"{ROOT}[train,images,mqtt,dev,bench]", *HELD]
    )
    pins = {}
    for package in json.loads(report)["install"]:
        name = re.sub(r"[-_.]+", "-", package["metadata"]["name"]).lower()
        # A local suffix such as +cpu names one index's build. Without it, any build will do.
        pins[name] = package["metadata"]["version"].partition("+")[0]
    del pins["demur"]
    lines = [f"{name}=={version}\n" for name, version in sorted(pins.items())]
    (ROOT / "requirements.lock").write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    main()
