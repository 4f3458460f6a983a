"""Running a line: against real processes."""

import json
import os
import resource
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from tempfile import TemporaryFile
from threading import Event

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from demur.model.bundle.storage import save_bundle
from tests.api.contract import assert_problem
from tests.forks import Fork
from tests.lines import ROW, limits, successor
from tests.servers import environment, forked, is_listening, running, wait_until

FRESH = {"connection": "close"}  # A new connection may reach any worker.


def demur(*arguments):
    with TemporaryFile() as log:
        status = Fork(arguments, environment(), log).wait(120)
        log.seek(0)
        assert status == 0, log.read().decode()


def events(server, name):
    lines = [json.loads(line) for line in server.output().splitlines() if line.startswith("{")]
    return [line for line in lines if line["event"] == name]


def total(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics", headers=FRESH).text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'demur.db'}"


def test_a_deploy_under_load_fails_no_request(bundle_dir, model, database_url, tmp_path):
    new, answered, stop = successor(model), [], Event()
    save_bundle(new, tmp_path / "new")

    def predict(url):
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as own:
            while not stop.wait(0.01):
                answered.append(own.post("/predict", json=ROW).raise_for_status().json())

    with (
        forked("serve", bundle_dir, "--db", database_url) as server,
        ThreadPoolExecutor(3) as pool,
    ):
        server.client.put("/constraints", json=limits(0.1)).raise_for_status()
        callers = [pool.submit(predict, server.url) for _ in range(3)]
        try:
            for target, expected in ((tmp_path / "new", new.id), (model.id, model.id)):
                demur("deploy", target, "--db", database_url)
                assert server.client.post("/predict", json=ROW).json()["model"] == expected
            wait_until(lambda: answered[-1]["revision"] == 4)
        finally:
            stop.set()
        assert [caller.exception() for caller in callers] == [None] * 3
        assert server.client.get(f"/models/{new.id}").json()["id"] == new.id
    assert {(d["revision"], d["model"]) for d in answered} == {
        (2, model.id),
        (3, new.id),
        (4, model.id),
    }


@pytest.mark.slow  # Five workers start from cold.
def test_four_workers_on_an_empty_database_count_as_one(bundle_dir, bare_database_url):
    arguments = "serve", bundle_dir, "--db", bare_database_url, "--workers", 4
    with running(*arguments, env={"DEMUR_LOG_LEVEL": "debug"}) as server:
        client = server.client
        wait_until(lambda: len(events(server, "worker started")) == 4)
        assert len(client.get("/constraints/history").json()["revisions"]) == 1

        def predictors():
            return {e["process"] for e in events(server, "request") if e["path"] == "/predict"}

        def predict_and_scrape():
            with ThreadPoolExecutor(8) as pool:
                posts = [
                    pool.submit(client.post, "/predict", json=ROW, headers=FRESH) for _ in range(8)
                ]
            last = max(post.result().json()["id"] for post in posts)
            assert total(client, "demur_decisions_total") == last
            return len(predictors()) > 1 and last

        last = wait_until(predict_and_scrape)
        os.kill(min(predictors()), signal.SIGKILL)  # A worker of this test's own server.
        wait_until(lambda: len(events(server, "worker started")) == 5)
        assert {total(client, "demur_decisions_total") for _ in range(8)} == {last}
        assert total(client, "demur_last_decision") == last
        requests = "demur_http_request_duration_seconds_count"
        assert total(client, requests, route="/predict", status="200") == last
        assert total(client, requests, route="/constraints/history", method="GET") == 1
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_sigterm_lets_a_request_that_has_begun_finish(bundle_dir, sqlite_url):
    body = json.dumps(ROW).encode()
    with (
        forked("serve", bundle_dir, "--db", sqlite_url) as server,
        socket.create_connection(("127.0.0.1", server.port)) as caller,
    ):
        server.client.put("/constraints", json=limits(0.1)).raise_for_status()
        head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        caller.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
        assert caller.recv(4096).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        wait_until(lambda: not is_listening(server.port))
        caller.sendall(body)
        assert caller.recv(4096).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
        [stored] = events(server, "revision stored")
        assert (stored["level"], stored["revision"], stored["cause"]) == ("INFO", 2, "put")
        assert events(server, "worker stopped")


@pytest.mark.slow  # It has to wait.
def test_one_connection_serves_a_client_that_polls_every_five_seconds(bundle_dir, sqlite_url):
    with forked("serve", bundle_dir, "--db", sqlite_url) as server:
        poller = HTTPConnection("127.0.0.1", server.port)
        for pause in (0, 5.5):  # uvicorn's own default would hang up after 5 s.
            time.sleep(pause)
            poller.request("GET", "/decisions")
            assert json.load(poller.getresponse())["next"] == 0
        poller.close()


@pytest.mark.skipif(sys.platform != "linux", reason="It limits the files of another process.")
def test_a_full_disk_gives_503_until_there_is_room_again(bundle_dir, sqlite_url):
    with forked("serve", bundle_dir, "--db", sqlite_url) as server:
        client, pid = server.client, server.process.pid
        roomy = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (2**18, roomy[1]))
        responses = [client.post("/predict", json=ROW) for _ in range(100)]
        assert_problem(responses[-1], 503, "storage_unavailable")
        assert_problem(client.get("/readyz"), 503, "storage_unavailable")
        wait_until(lambda: events(server, "storage lost"))
        resource.prlimit(pid, resource.RLIMIT_FSIZE, roomy)
        wait_until(server.is_ready)
        answered = [response.json() for response in responses if response.is_success]
        answered.append(client.post("/predict", json=ROW).json())
        assert client.get("/decisions").json()["decisions"] == answered
