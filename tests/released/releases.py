"""Each folder here holds what one release wrote and promised. None is ever written again."""

import gzip
import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = sorted(HERE.glob("[0-9]*"))
# The bundles of a release, and the one that its database on each backend has served.
BUNDLES = {"sqlite": "fitted", "postgresql": "scores"}
FLOAT32_NOISE = 1e-4  # The networks round otherwise in another batch, or on another processor.

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def releases_with(name):
    having = [each for each in RELEASES if (each / name).exists()]
    return pytest.mark.parametrize("release", having, ids=lambda folder: folder.name)


def decide_pictures(rule, folder):
    return json.loads(rule.decide(folder).to_json(orient="records"))


def read_json(path):
    content = path.read_bytes()
    return json.loads(gzip.decompress(content) if path.suffix == ".gz" else content)


def lost(old, new, tolerance=0.0, where="$"):
    """The paths of what the JSON value `old` has and `new` lacks. Objects may gain members."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name in new:
                yield from lost(value, new[name], tolerance, f"{where}.{name}")
            else:
                yield f"{where}.{name} is gone"
    elif where.endswith(".required") and isinstance(old, list):  # A call may come to need less.
        yield from (f"{where} has gained {name}" for name in new if name not in old)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from lost(*pair, tolerance, f"{where}[{index}]")
    elif new != (pytest.approx(old, abs=tolerance, rel=0) if isinstance(old, float) else old):
        yield f"{where} was {old!r:.200}, and is {new!r:.200}"
