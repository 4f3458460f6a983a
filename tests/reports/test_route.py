import sys
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE, Popen

import pytest
from fastapi.testclient import TestClient

from demur.api.app import create_app
from demur.service.report import reporter
from demur.service.startup import prepare
from demur.settings import Settings
from tests.lines import ROW, limits
from tests.reports.subjects import Page

# Stands in for the child: notes its start, waits while the gate exists, and prints the revision.
CHILD = """
import pathlib, pickle, sys, time
folder, number = pathlib.Path(sys.argv[1]), pickle.load(sys.stdin.buffer)[1]
with (folder / "starts").open("a") as starts:
    starts.write(str(number))
while (folder / "gate").exists():
    time.sleep(0.01)
print(number, end="")
sys.exit((folder / "fail").exists())
"""


@pytest.fixture
def starts(tmp_path, monkeypatch):
    command = sys.executable, "-c", CHILD, str(tmp_path)
    monkeypatch.setattr(reporter, "start_child", lambda _: Popen(command, stdin=PIPE, stdout=PIPE))
    (path := tmp_path / "starts").touch()
    return path


def wait_for(starts):
    deadline = time.monotonic() + 60
    while not starts.read_text():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_page_shows_the_active_revision(mixed_bundle_dir, mixed_model, tmp_path):
    settings = Settings(db=f"sqlite:///{tmp_path / 'line.db'}", model=mixed_bundle_dir)
    prepare(settings)
    with TestClient(create_app(settings), base_url="http://127.0.0.1:8000") as client:
        result = client.put("/constraints", json=limits(0.04)).json()["result"]
        response = client.get("/model/report")
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in response.headers["content-security-policy"]
    sections = Page(response.text).sections
    assert mixed_model.id in sections["head"] and "Revision 2" in sections["head"]
    assert f"{result['shares']['label']:.1%} get a label" in sections["summary"]
    assert f"{result['constraints'][0]['bound']:.2%}" in sections["summary"]


def test_a_page_is_drawn_once_for_each_revision_while_the_line_runs(client, starts, tmp_path):
    (tmp_path / "gate").touch()
    with ThreadPoolExecutor(6) as pool:
        try:
            early = [pool.submit(client.get, "/model/report") for _ in range(3)]
            wait_for(starts)
            client.post("/predict", json=ROW).raise_for_status()
            client.put("/constraints", json=limits(0.1)).raise_for_status()
            late = [pool.submit(client.get, "/model/report") for _ in range(3)]
        finally:
            (tmp_path / "gate").unlink()
    assert {each.result().status_code for each in early} == {200}
    assert [each.result().text for each in late] == ["2"] * 3
    assert (client.get("/model/report").text, starts.read_text()) == ("2", "12")


@pytest.mark.parametrize("fault", ["fail", "gate"])
def test_a_child_that_fails_or_hangs_is_not_remembered(client, starts, monkeypatch, fault):
    starts.with_name(fault).touch()
    with monkeypatch.context() as patch:
        patch.setattr(reporter, "SECONDS", 0.2 if fault == "gate" else 60)
        response = client.get("/model/report")
    assert (response.status_code, response.json()["code"]) == (503, "overloaded")
    starts.with_name(fault).unlink()
    assert client.get("/model/report").text == "1"
