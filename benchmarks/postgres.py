"""A PostgreSQL cluster of one's own, on loopback, which may be stopped and started at will."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.servers import free_port

# PostgreSQL will not run as root.
_OWNER = "postgres" if os.geteuid() == 0 else None


def find_program(name: str) -> str | None:
    """One of PostgreSQL's server programs, or None. Debian keeps them off the PATH."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, versions)]))


class Cluster:
    """Every setting that bears on durability is left at its default."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._port = free_port()
        self.url = f"postgresql://demur@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "--username=demur", "--auth=trust", "--no-sync", "-EUTF8", "--locale=C")

    def start(self) -> None:
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", f"--log={self._folder}/log", f"--options={options}")

    def stop(self, mode: str) -> None:
        """`fast` ends every connection. `immediate` is a crash: the next start has to recover."""
        if Path(self._folder, "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def _run(self, name: str, *arguments: str) -> None:
        program = find_program(name)
        assert program, f"PostgreSQL's {name} is not installed."
        command = [program, *arguments, f"--pgdata={self._folder}"]
        subprocess.run(command, cwd="/", user=_OWNER, stdout=subprocess.DEVNULL, check=True)


@contextmanager
def private_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="demur-postgres-") as folder:
        if _OWNER:
            shutil.chown(folder, _OWNER)
        cluster = Cluster(folder)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop("immediate")
