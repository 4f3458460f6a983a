"""The requests that the benchmarks send, and wrk, which sends them."""

import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import orjson

CONNECTIONS = 64
BATCH_ROWS = 1000

Row = dict[str, float]
T = TypeVar("T")


@dataclass(frozen=True)
class Load:
    """What one run of wrk saw."""

    requests: int
    seconds: float
    p50_ms: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def run_load(url: str, bodies: Path, seconds: int, connections: int = CONNECTIONS) -> Load:
    """Post the lines of `bodies` in turn. A run in which any request failed gives no figure."""
    script = Path(__file__).with_name("load.lua")
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", str(script)]
    output = subprocess.check_output(["wrk", *options, url, "--", bodies], timeout=seconds + 60)
    figures = json.loads(output.splitlines()[-1])
    if failed := figures.pop("failed"):
        raise RuntimeError(f"{failed} of {figures['requests']} requests to {url} failed.")
    return Load(**figures)


def write_bodies(path: Path, documents: Iterable[Any]) -> Path:
    path.write_bytes(b"".join(orjson.dumps(document) + b"\n" for document in documents))
    return path


def batches(rows: list[T]) -> list[list[T]]:
    """The rows in full batches, the last one filled up from the start."""
    starts = range(0, len(rows), BATCH_ROWS)
    return [[rows[(start + i) % len(rows)] for i in range(BATCH_ROWS)] for start in starts]


def as_items(rows: list[Row]) -> dict[str, Any]:
    """A batch for demur. Rows go as lists, as they do in the peer's tensor."""
    return {"items": [{"features": list(row.values())} for row in rows]}


def as_tensor(rows: list[Row]) -> dict[str, Any]:
    """A request in the Open Inference Protocol."""
    data = [value for row in rows for value in row.values()]
    shape = [len(rows), len(rows[0])]
    return {"inputs": [{"name": "features", "datatype": "FP64", "shape": shape, "data": data}]}
