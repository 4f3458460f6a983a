"""A body arrives however it is sent, and no change goes ahead without the one that was meant."""

import json
import re
import shutil
import socket
import subprocess

import pytest

from tests.lines import limits
from tests.servers import forked

OFFER = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQ"
# The answer names `apply` only if the body has arrived.
BODY = json.dumps({"dry_run": True, "apply": "0" * 16}).encode()
LENGTH = f"Content-Length: {len(BODY)}"
CHUNKED = b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in (BODY[:9], BODY[9:], b""))
LAST = b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n"


@pytest.fixture(scope="module")
def server(bundle_dir, tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('line')}/demur.db"
    with forked("serve", bundle_dir, "--db", database) as server:
        assert server.client.put("/constraints", json=limits(0.05)).is_success
        yield server


def head(*headers, line="POST /recalibrate"):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: 127.0.0.1", *headers, "", ""]).encode()


def exchange(server, *pieces):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            link.sendall(piece)
        answers = link.makefile("rb").read()
    return [int(each) for each in re.findall(rb"HTTP/1.1 (\d+)", answers)], answers


@pytest.mark.parametrize(
    "sent",
    [
        head(*OFFER, LENGTH) + BODY,
        head(*OFFER, "Transfer-Encoding: chunked") + CHUNKED,
        head("Connection: upgrade", "Upgrade: websocket", LENGTH) + BODY,
        head("Connection: keep-alive, Upgrade", "Upgrade: TLS/1.2", "upgrade: h2c", LENGTH) + BODY,
    ],
    ids=["h2c", "chunked", "websocket", "two offers"],
)
def test_an_offer_to_upgrade_loses_neither_a_body_nor_a_later_request(server, sent):
    whole = head(*OFFER, line="GET /healthz") + sent * 2 + LAST
    for pieces in ([whole], [whole[at : at + 7] for at in range(0, len(whole), 7)]):
        statuses, answers = exchange(server, *pieces)
        assert statuses == [200, 422, 422, 200] and answers.count(b'"field":"apply"') == 2


def test_a_last_request_may_offer_an_upgrade_and_wait_to_continue(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as link:
        link.sendall(
            head("Connection: close, Upgrade", "Upgrade: h2c", "Expect: 100-continue", LENGTH)
        )
        assert link.recv(4096).startswith(b"HTTP/1.1 100 ")
        link.sendall(BODY)
        assert b'"field":"apply"' in link.makefile("rb").read()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed.")
def test_curl_may_ask_for_http2(server):
    command = ["curl", "-s", "--noproxy", "*", "--http2", f"{server.url}/recalibrate", "-d", BODY]
    assert json.loads(subprocess.check_output(command))["field"] == "apply"


def test_a_body_with_no_length_is_not_taken_for_none(server):
    before = server.client.get("/constraints").json()["revision"]
    sent = head(line=f"POST /constraints/{before}/restore") + b'{"dry_run": true}'
    assert exchange(server, sent)[0] == [411]
    assert exchange(server, head(line="CONNECT /healthz"))[0] == [400]
    assert server.client.put("/constraints", json=limits(0.06)).json()["revision"] == before + 1


def test_no_change_ignores_a_dry_run_wherever_it_stands(server):
    client, model = server.client, server.client.get("/model").json()["id"]
    before = client.get("/constraints").json()["revision"]
    optional = ["/recalibrate", "/constraints/2/restore", f"/models/{model}/restore"]
    routes = [("POST", path) for path in (*optional, "/shadow/promote", "/alarms/1/acknowledge")]
    routes += [("DELETE", "/shadow"), ("DELETE", "/schedule/1")]
    for method, path in routes:
        for sent in (
            {"json": {"dryRun": True}},
            {"content": '{"dry_run": true, "dry_run": false}'},
            {"content": "dry_run=true"},
            {"content": '[{"dry_run": true}]'},
            {"headers": {"X-Dry-Run": "true"}},
        ):
            assert client.request(method, path, **sent).status_code == 422, (path, sent)
    empty = {"content": "", "headers": {"Content-Type": "application/x-www-form-urlencoded"}}
    for path in optional:
        assert "missing file" in client.post(path, **empty).json()["detail"]
        assert client.post(path, content="null").json()["field"] == "body"
    for name in ("dry", "dry_rum", "is_dry_run"):
        assert client.post(f"/outcomes?{name}=1", json={"outcomes": []}).json()["field"] == name
    assert client.get("/constraints").json()["revision"] == before
    assert client.post("/constraints/2/restore").is_success
    assert client.post("/alarms/99/acknowledge", json={}).status_code == 404


@pytest.mark.parametrize(
    ("before", "after"), [("\r\n", ""), ("\r\n\r\n", "\r\n"), ("A preamble.\r\n", "\r\nThe end.")]
)
def test_a_form_may_have_a_preamble_and_an_epilogue(server, before, after):
    def post(boundary, cut=None):
        field = 'Content-Disposition: form-data; name="features"\r\n\r\n{"x1": 0.5, "x2": -1}'
        form = f"{before}--{boundary}\r\n{field}\r\n--{boundary}--"[:cut] + after
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        key = {"Idempotency-Key": f"{len(before)} {cut}"}
        return server.client.post("/predict", content=form, headers=headers | key)

    assert post("first").json()["id"] == post("second").json()["id"]
    assert "cut short" in post("third", cut=-12).json()["detail"]


def test_a_form_is_bounded_and_has_each_field_once(server):
    row = ("features", (None, '{"x1": 0.5, "x2": -1}'))
    many = [(f"context.{number}", (None, "a")) for number in range(10_000)]
    files = [(f"context.{number}", ("a.txt", "a")) for number in range(10_000)]
    for fields in ([row, row], [row, *many], [row, *files], [*many[:20], *files[20:40]]):
        assert server.client.post("/predict", files=fields).status_code == 422
    answer = server.client.post("/predict", files=[row, ("context.präge", (None, "Ä"))]).json()
    assert answer["context"] == {"präge": "Ä"}


def test_a_forms_text_is_never_guessed_at(server):
    def post(name, value, *headers):
        fields = [(b"features", b'{"x1": 0.5, "x2": -1}', ()), (name, value, headers)]
        start = b'--x\r\nContent-Disposition: form-data; name="%s"'
        lines = [b"\r\n".join([start % each, *more, b"", text]) for each, text, more in fields]
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        return server.client.post(
            "/predict", content=b"\r\n".join([*lines, b"--x--"]), headers=form
        )

    assert post(b"ref", "Žilina-7".encode()).json()["ref"] == "Žilina-7"
    assert post(b"ref", b"UC03", b"Content-Transfer-Encoding: base64").json()["ref"] == "P-7"
    for name, value in ((b"ref", "Žilina-7".encode("cp1250")), (b"context.pr\xe4ge", b"A")):
        refused = post(name, value)
        assert refused.status_code == 422 and "UTF-8" in refused.json()["detail"]
