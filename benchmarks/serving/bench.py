"""A model, its rows, and the servers that are started on them."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import httpx
import psutil

from benchmarks.datasets import TARGET
from benchmarks.servers import DEMUR, Server, environment, free_port, running, wait_until
from benchmarks.serving.load import Row, write_bodies
from demur.model.bundle.storage import load_bundle
from demur.tables.reading.reader import read_table


def policy(error: float = 0.1) -> dict[str, Any]:
    """Certified, and tight enough on steel_plates to give labels, subsets and rejects."""
    return {"constraints": [{"rate": "error", "max": error}, {"rate": "subset", "max": 0.2}]}


def resident_mib(server: Server) -> float:
    """The resident sets of the server and its children, summed: shared pages count twice."""
    return sum(process.memory_info().rss for process in _family(server.process.pid)) / 2**20


def cpu_seconds(pid: int) -> float:
    """What a process and its children have used so far, on all their threads."""
    return sum(sum(process.cpu_times()[:2]) for process in _family(pid))


def _family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


class Bench:
    """`scratch` holds the SQLite files, so it must be on a real disk."""

    def __init__(self, bundle: Path, table: Path, scratch: Path) -> None:
        self.bundle, self.table, self.scratch = bundle.resolve(), table, scratch
        self.model = load_bundle(bundle)
        columns = read_table(table)[list(self.model.schema.names)].astype(float)
        self.rows = cast(list[Row], columns.sample(frac=1, random_state=0).to_dict("records"))
        self.singles = write_bodies(scratch / "singles", ({"features": row} for row in self.rows))
        self._policy = scratch / "policy.json"
        self._policy.write_text(json.dumps(policy()))

    @contextmanager
    def database(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            yield f"sqlite:///{folder}/demur.db"

    @contextmanager
    def demur(
        self, database: str | None = None, checkout: Path | None = None, **env: str
    ) -> Iterator[Server]:
        """One worker with every default, on `database` or else on a new SQLite file.

        With a `checkout`, the code there fits the table and serves it.
        """
        bundle = self.bundle
        if checkout:
            env["PYTHONPATH"] = str(checkout.resolve() / "app")
            bundle = Path(tempfile.mkdtemp(dir=self.scratch), "model")
            fit = [*DEMUR, "fit", str(self.table), "--target", TARGET, "--out", str(bundle)]
            subprocess.run(fit, env=environment(**env), capture_output=True, check=True)
        with self.database() as new:
            options = ("--db", database or new, "--constraints", self._policy)
            with running("serve", bundle, *options, env=env) as server:
                yield server

    @contextmanager
    def peer(self, venv: Path, *, adaptive: bool) -> Iterator[tuple[int, str]]:
        """MLServer in one process, with all that slows it turned off: its id, and where to post.

        `adaptive` turns on its batching of concurrent requests.
        """
        folder, port = Path(tempfile.mkdtemp(dir=self.scratch)), free_port()
        settings = {
            "host": "127.0.0.1",
            "http_port": port,
            "grpc_port": free_port(),
            "parallel_workers": 0,
            "metrics_endpoint": None,
            "gzip_enabled": False,
            "debug": False,
        }
        model = {
            "name": "networks",
            "implementation": "peer_model.Networks",
            "parameters": {"uri": str(self.bundle)},
        } | ({"max_batch_size": 32, "max_batch_time": 0.005} if adaptive else {})
        (folder / "settings.json").write_text(json.dumps(settings))
        (folder / "model-settings.json").write_text(json.dumps(model))
        shutil.copy(Path(__file__).with_name("peer_model.py"), folder)
        env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OTEL_SDK_DISABLED": "true"}
        command = [str(venv.resolve() / "bin" / "mlserver"), "start", "."]
        url = f"http://127.0.0.1:{port}/v2/models/networks"
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
        ):

            def is_ready() -> bool:
                assert process.poll() is None, (folder / "log").read_text()
                try:
                    return httpx.get(f"{url}/ready", trust_env=False).is_success
                except httpx.TransportError:
                    return False

            try:
                wait_until(is_ready)
                yield process.pid, f"{url}/infer"
            finally:
                process.kill()
