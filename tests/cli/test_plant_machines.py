"""Stalled callers, lost files and small limits, against real processes."""

import resource
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.lines import ROW
from tests.servers import DEMUR, environment, forked, free_port, running, wait_until


@pytest.fixture(scope="module")
def server(bundle_dir, tmp_path_factory):
    limits = {"DEMUR_REQUEST_SECONDS": "0.6", "DEMUR_MAX_WAITING_POLLS": "2"}
    database = f"sqlite:///{tmp_path_factory.mktemp('line')}/demur.db"
    with forked("serve", bundle_dir, "--db", database, env=limits) as server:
        yield server


def connection(server, sent):
    link = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    link.sendall(sent)
    return link


def request(line, *headers):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: 127.0.0.1", *headers, "", ""]).encode()


@pytest.mark.parametrize("size", [70_000, 2**22])
def test_a_large_head_is_refused(server, size):
    with connection(server, request("GET /healthz", "X-Large: " + "a" * size)) as link:
        assert link.recv(4096).startswith(b"HTTP/1.1 431 ")


def test_a_large_trailer_is_refused(server):
    head = request("POST /predict", "Transfer-Encoding: chunked")
    with connection(server, head + b"1\r\n{\r\n0\r\nX-Large: " + b"a" * 2**20) as link:
        assert link.recv(4096).startswith(b"HTTP/1.1 431 ")


def test_a_large_body_is_no_large_head(server):
    answer = server.client.post("/predict/batch", json={"items": [ROW] * 3000})
    assert len(answer.json()["decisions"]) == 3000


@pytest.mark.parametrize(
    "sent", [b"POST /predict HTT", request("POST /predict", "Content-Length: 100") + b"{"]
)
def test_a_stalled_request_times_out(server, sent):
    with connection(server, sent) as link:
        assert link.recv(4096).startswith(b"HTTP/1.1 408 ")


def test_a_silent_connection_is_closed(server):
    with connection(server, b"") as link:
        assert link.recv(4096) == b""


def test_a_long_poll_is_no_stall(server):
    assert server.client.get("/outcomes", params={"wait": 1.5}).json()["outcomes"] == []


def test_a_poll_frees_its_slot_when_its_caller_leaves(server):
    def status():
        return server.client.get("/outcomes", params={"wait": 0.01}).status_code

    with ExitStack() as stack:
        poll = request("GET /outcomes?wait=60")
        links = [stack.enter_context(connection(server, poll)) for _ in range(3)]
        assert select.select(links, [], [], 30)[0], "One is too many, and is refused."
        assert status() == 503
    wait_until(lambda: status() == 200, seconds=30)


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/v2/health/ready", "/", "/docs"])
def test_head_is_get_without_the_body(server, path):
    whole, head = server.client.get(path), server.client.head(path)
    assert (head.status_code, head.content) == (200, b"")
    assert head.headers["content-length"] == str(len(whole.content))


@pytest.mark.parametrize("ending", ["", "-wal"])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_nothing_is_answered_once_a_file_is_gone(bundle_dir, tmp_path, ending, is_replaced):
    with forked("serve", bundle_dir, "--db", f"sqlite:///{tmp_path}/demur.db") as server:
        server.client.post("/predict", json=ROW).raise_for_status()
        file = tmp_path / f"demur.db{ending}"
        content = file.read_bytes()
        file.unlink()
        if is_replaced:
            file.write_bytes(content)
        wait_until(lambda: "storage lost" in server.output())
        assert server.client.get("/readyz").status_code == 503
        assert "deleted or replaced" in server.client.post("/predict", json=ROW).json()["detail"]


@pytest.mark.slow
@pytest.mark.parametrize("hard", [256, 4096])
def test_polls_past_the_open_files_do_not_stop_the_line(bundle_dir, tmp_path, hard):
    def start(arguments, env, log):
        return subprocess.Popen(
            [*DEMUR, *map(str, arguments)],
            env=env,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)),
        )

    with ExitStack() as stack:
        arguments = ["serve", bundle_dir, "--db", f"sqlite:///{tmp_path}/demur.db"]
        server = stack.enter_context(running(*arguments, start=start))
        poll = request("GET /decisions?wait=60", "Connection: close")
        links = [stack.enter_context(connection(server, poll)) for _ in range(300)]
        wait_until(lambda: server.client.post("/predict", json=ROW).is_success)
        if hard > 256:
            assert {link.recv(12) for link in links} == {b"HTTP/1.1 200"}


@pytest.mark.slow
def test_a_new_worker_waits_for_the_database(bundle_dir, tmp_path):
    folder = tmp_path / "line"
    folder.mkdir()
    arguments = "serve", bundle_dir, "--db", f"sqlite:///{folder}/demur.db", "--workers", 2
    with running(*arguments) as server:
        wait_until(lambda: server.output().count("worker started") == 2)
        folder.rename(tmp_path / "away")
        children = psutil.Process(server.process.pid).children()
        next(each for each in children if "spawn_main" in " ".join(each.cmdline())).kill()
        wait_until(lambda: "worker waiting for storage" in server.output())
        (tmp_path / "away").rename(folder)
        wait_until(lambda: server.output().count("worker started") == 3)
        wait_until(lambda: server.client.post("/predict", json=ROW).is_success)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0


@pytest.mark.slow
def test_a_service_whose_workers_cannot_start_fails(bundle_dir, tmp_path):
    script = tmp_path / "failing.py"
    script.write_text(
        "import demur.cli.main, demur.service.line\n"
        "demur.service.line.Active = None\n"
        "if __name__ == '__main__':\n"
        "    demur.cli.main.main()\n"
    )
    command = [sys.executable, script, "serve", bundle_dir, "--workers=2", f"--port={free_port()}"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(), capture_output=True, timeout=120
    )
    assert done.returncode == 1
    assert b"A worker could not start" in done.stderr


def test_a_console_that_lacks_a_letter_still_gets_the_message():
    script = (
        "import demur.cli.main as cli, demur.cli.terminal as terminal\n"
        "cli.app = lambda **_: terminal.say('pęknięcie')\n"
        "cli.main()"
    )
    env = environment(PYTHONIOENCODING="cp1252")
    assert subprocess.check_output([sys.executable, "-c", script], env=env).startswith(rb"p\u0119k")
