"""Against real processes."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.lines import ROW, limits
from tests.servers import environment, forked, is_listening, running, wait_until


def whole_log(client):
    decisions, cursor = [], 0
    while page := client.get("/decisions", params={"after": cursor}).json()["decisions"]:
        decisions, cursor = decisions + page, page[-1]["id"]
    return decisions


def test_all_that_was_answered_survives_a_kill(bundle_dir, bare_database_url):
    files = {path: path.read_bytes() for path in bundle_dir.iterdir()}
    answered = []

    def predict_until_it_dies(url):
        with httpx.Client(base_url=url, trust_env=False) as own, suppress(httpx.TransportError):
            while True:
                answered.append(own.post("/predict", json=ROW).raise_for_status().json())

    with (
        ThreadPoolExecutor(4) as pool,
        forked("serve", bundle_dir, "--db", bare_database_url) as server,
    ):
        assert "No limits are set" in server.output()
        callers = [pool.submit(predict_until_it_dies, server.url) for _ in range(4)]
        for error in (0.1, 0.05):
            revision = server.client.put("/constraints", json=limits(error)).json()["revision"]
            assert server.client.post("/predict", json=ROW).json()["revision"] == revision
        wait_until(lambda: sum(d["revision"] == 3 for d in answered) >= 50)
        history = server.client.get("/constraints/history").json()
        server.kill()
    assert [caller.exception() for caller in callers] == [None] * 4

    with running("serve", port=server.port, env={"DEMUR_DB": bare_database_url}) as server:
        assert server.client.get("/constraints/history").json() == history
        log = whole_log(server.client)
        after = server.client.post("/predict", json=ROW).json()
    assert [d["id"] for d in log] == list(range(1, len(log) + 1))
    assert [d["revision"] for d in log] == sorted(d["revision"] for d in log)
    assert all(log[d["id"] - 1] == d for d in answered)
    assert (after["id"], after["revision"], after["classes"]) == (
        len(log) + 1,
        3,
        log[-1]["classes"],
    )
    assert files == {path: path.read_bytes() for path in bundle_dir.iterdir()}


@pytest.mark.slow  # Five processes start from cold.
def test_workers_share_one_ledger_and_end_with_their_parent(bundle_dir, database_url):
    fresh = {"connection": "close"}  # A new connection may reach either worker.
    with running("serve", bundle_dir, "--db", database_url, "--workers", 2) as server:
        client = server.client
        for revision in range(2, 6):
            client.put("/constraints", json=limits(0.1), headers=fresh).raise_for_status()
            decisions = [client.post("/predict", json=ROW, headers=fresh).json() for _ in range(8)]
            assert {decision["revision"] for decision in decisions} == {revision}
        assert [d["id"] for d in whole_log(client)] == list(range(1, 33))
        server.process.kill()
        wait_until(lambda: not is_listening(server.port))


def test_sigterm_answers_a_long_poll_and_stops(bundle_dir, database_url):
    with (
        forked("serve", bundle_dir, "--db", database_url) as server,
        socket.create_connection(("127.0.0.1", server.port)) as poll,
    ):
        poll.sendall(b"GET /decisions?wait=60 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        for _ in range(3):  # By the time that these are answered, the poll has been read.
            server.client.get("/readyz")
        server.process.send_signal(signal.SIGTERM)
        assert poll.recv(4096).startswith(b"HTTP/1.1 200")
        server.process.wait(60)
        assert "Traceback" not in server.output()


def test_serving_imports_neither_torch_nor_pandas(bundle_dir, tmp_path):
    script = f"""
import sys
from fastapi.testclient import TestClient
import demur.cli.main
from demur.api.server import create_app
from demur.service.runtime.processes import ProcessPool
from demur.service.startup import prepare
from demur.settings import Settings

prepare(Settings())
with TestClient(create_app(Settings(), ProcessPool()), base_url="http://localhost") as client:
    client.put("/constraints", json={limits(0.1)}).raise_for_status()
    client.post("/predict?explain=true", json={ROW}).raise_for_status()
print(sorted({{"torch", "pandas"}} & sys.modules.keys()))
"""
    env = environment(DEMUR_MODEL=str(bundle_dir), DEMUR_DB=f"sqlite:///{tmp_path / 'demur.db'}")
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
